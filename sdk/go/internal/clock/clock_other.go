//go:build !(linux || darwin || freebsd || openbsd)

package clock

import "time"

var start = time.Now()

// Now returns the time since some fixed moment. On Windows, Go's own clock runs through suspend.
func Now() time.Duration { return time.Since(start) }
