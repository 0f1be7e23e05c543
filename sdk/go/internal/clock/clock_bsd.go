//go:build darwin || freebsd || openbsd

package clock

import "golang.org/x/sys/unix"

const clockID = unix.CLOCK_MONOTONIC
