package latchd

import (
	"context"
	"testing"
)

func TestACancelledOrClosedTicketLeavesNoClaim(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	held := must(client.WriteLock(ctx, "/tickets"))
	cancelled := must(client.RequestReadLock(ctx, "/tickets"))
	closed := must(client.RequestWriteLock(ctx, "/tickets"))
	checkError(t, errorOf(client.RequestReadLock(ctx, "/tickets", Wait(0))), ErrNotAcquired)
	ended, cancel := context.WithCancel(ctx)
	cancel()
	checkError(t, errorOf(cancelled.Granted(ended)), ErrCancelled)
	closed.Close()
	<-closed.Ready()
	checkError(t, errorOf(closed.Granted(ctx)), ErrClosed)
	check(t, must(client.Inspect(ctx, "/tickets")).WaiterCount, 0)
	ok(held.Release(ctx))
}

func TestEachRecipeThatWaitsHasTickets(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	queue, barrier := client.Queue("/waits/queue"), client.DoubleBarrier("/waits/barrier", 2)
	item, round := must(queue.Request(ctx)), must(barrier.Request(ctx))
	check(t, item.IsWaiting() && round.IsWaiting(), true)
	must(queue.SendPut(ctx, []byte("job")).Wait())
	must(barrier.Enter(ctx))
	check(t, string(must(item.Granted(ctx)).Data), "job")
	ok(must(round.Granted(ctx)).Release(ctx))

	candidate := must(client.Latch("/waits/latch").Stand(ctx, "me"))
	term := must(candidate.Granted(ctx))
	candidate.Close()
	check(t, term.State(), Held)
	all := must(client.RequestMultiLock(ctx, []string{"/waits/a", "/waits/b"}))
	check(t, len(must(all.Granted(ctx)).Fences()), 2)
	ok(must(must(client.RequestMutex(ctx, "/waits/mutex")).Granted(ctx)).Release(ctx))
}

func TestADowngradeOutlastsTheContextOfItsOwnWriteLock(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	writing := must(client.WriteLock(ctx, "/own-context"))
	reading := must(writing.Downgrade(writing.Context()))
	ok(writing.Release(ctx))
	check(t, []HoldState{writing.State(), reading.State()}, []HoldState{Released, Held})
	checkError(t, errorOf(writing.Downgrade(ctx)), ErrReleased)
	ok(reading.Release(ctx))
}
