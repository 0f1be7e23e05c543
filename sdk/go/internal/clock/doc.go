// Package clock reads a monotonic clock that runs on while the machine is suspended, as the server's
// time does. That of package time stands still on Linux and macOS.
package clock
