package latchd

import (
	"context"
	"errors"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"testing"
	"time"
)

// With a server's address in this variable, the test binary runs waitUntilInterrupted and no tests.
const waiterVariable = "TEST_WAITER_SERVER"

func waitUntilInterrupted(address string) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	// The session is long, so that its expiry cannot pass for a withdrawal.
	client := must(Connect(ctx, address, WithConnectTimeout(time.Minute), WithSessionTimeout(time.Minute)))
	defer client.Close()
	if _, err := client.Lock(ctx, "/interrupted"); !errors.Is(err, ErrCancelled) {
		log.Fatalf("got the error %v, want %v", err, ErrCancelled)
	}
}

func TestCtrlCDuringAWaitLeavesNoClaim(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	held := must(client.Lock(ctx, "/interrupted"))
	waiters := func() int { return must(client.Inspect(ctx, "/interrupted")).WaiterCount }

	child := exec.CommandContext(ctx, must(os.Executable()))
	child.Env = append(os.Environ(), waiterVariable+"="+server)
	child.Stderr = os.Stderr
	ok(child.Start())
	eventually(t, "the child waits", func() bool { return waiters() == 1 })
	ok(child.Process.Signal(os.Interrupt))
	ok(child.Wait())

	check(t, waiters(), 0)
	ok(held.Release(ctx))
}
