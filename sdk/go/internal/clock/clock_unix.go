//go:build linux || darwin || freebsd || openbsd

package clock

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now returns the time since some fixed moment.
func Now() time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(clockID, &now); err != nil {
		panic("latchd: cannot read the clock: " + err.Error())
	}
	return time.Duration(now.Nano())
}
