package latchd

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"latchd/internal/clock"
	pb "latchd/latchdv1"
)

// withSuspend returns a function that moves the client's clock on, and no timer, as a suspend does.
func withSuspend() (ConnectOption, func(time.Duration)) {
	var slept atomic.Int64
	now := func() time.Duration { return clock.Now() + time.Duration(slept.Load()) }
	return func(s *settings) { s.now = now }, func(pause time.Duration) { slept.Add(int64(pause)) }
}

func TestALossShowsFirstThingAfterASuspend(t *testing.T) {
	option, suspend := withSuspend()
	ctx, client := t.Context(), connect(t, option)
	held := must(client.Lock(ctx, "/suspend/polled"))
	suspend(time.Hour)
	checkError(t, held.Context().Err(), context.Canceled)
	checkError(t, context.Cause(held.Context()), ErrSessionExpired)
	check(t, held.State(), Lost)
	checkError(t, held.Release(ctx), ErrSessionExpired)
}

func TestADerivedContextEndsAfterASuspendBeforeTheNextHeartbeat(t *testing.T) {
	option, suspend := withSuspend()
	client := connect(t, option)
	held := must(client.Lock(t.Context(), "/suspend/derived"))
	work, cancel := context.WithTimeout(held.Context(), 5*time.Second)
	defer cancel()
	suspend(time.Hour)
	<-work.Done()
	checkError(t, context.Cause(work), ErrSessionExpired)
}

func TestOnlyTheWaitEndsWithTheAcquiresContext(t *testing.T) {
	type key struct{}
	client := connect(t)
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "trace"))
	held := must(client.Lock(ctx, "/context"))
	cancel()
	check(t, held.Context().Err(), nil)
	check(t, held.Context().Value(key{}), any("trace"))
	ok(held.Release(held.Context()))
	checkError(t, context.Cause(held.Context()), ErrReleased)
	ok(held.Release(t.Context()))
	check(t, held.State(), Released)
}

func TestContextsThatEndAtAnyMomentLeaveNoClaimAndOneHolder(t *testing.T) {
	client := connect(t)
	var inside atomic.Int32
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for i := range 60 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i*i)*5*time.Microsecond)
				if held, err := client.Lock(ctx, "/cancel"); err == nil {
					if inside.Add(1) != 1 {
						t.Error("two hold the lock")
					}
					runtime.Gosched()
					inside.Add(-1)
					held.Release(ctx)
				} else if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, ErrCancelled) {
					t.Error(err)
				}
				cancel()
			}
		})
	}
	all.Wait()
	check(t, must(client.Inspect(t.Context(), "/cancel")).Kind, "FREE")
}

func TestCloseTellsHoldersAndLeavesNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	ctx, client := t.Context(), connect(t)
	held := must(client.Lock(ctx, "/close/lock"))
	node := must(client.KeepNode(ctx, "/close/node", nil))
	registration := must(client.Service("close").Register(ctx, Instance{Address: "127.0.0.1:1"}))
	cache := must(client.TreeCache(ctx, "/close"))
	must(client.Service("close").Cache(ctx))
	ok(client.Close())
	checkError(t, context.Cause(held.Context()), ErrClosed)
	checkError(t, context.Cause(registration.Context()), ErrClosed)
	checkError(t, node.Set(ctx, nil), ErrClosed)
	checkError(t, cache.Err(), ErrClosed)
	checkError(t, errorOf(client.Get(ctx, "/")), ErrClosed)
	eventually(t, "the goroutines had ended", func() bool { return runtime.NumGoroutine() <= before })
}

type blockedHandler struct {
	slog.Handler
	entered chan struct{}
	until   <-chan struct{}
}

func (h blockedHandler) Enabled(context.Context, slog.Level) bool {
	notify(h.entered)
	<-h.until
	return false
}

func TestALogHandlerThatBlocksStopsNothing(t *testing.T) {
	handler := blockedHandler{entered: make(chan struct{}, 1), until: t.Context().Done()}
	option, suspend := withSuspend()
	client := connect(t, option, WithLogger(slog.New(handler)), WithSessionTimeout(maxTimeout))
	<-handler.entered
	first := client.SessionID()
	suspend(maxTimeout)
	must(client.Get(t.Context(), "/"))
	check(t, client.SessionID() != first, true)
	ok(client.Close())
}

func TestALoopThatLagsIsPausedAndMissesNothing(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	must(client.Create(ctx, "/lag", nil))
	next, stop := iter.Pull2(client.Watch(ctx, "/lag", ChangesOnly()))
	defer stop()
	next()
	const writes = 12
	for range writes {
		must(client.Set(ctx, "/lag", make([]byte, 1<<20)))
	}
	must(client.Get(ctx, "/lag"))
	client.engine.lock()
	open := len(client.engine.table.calls)
	client.engine.unlock()
	check(t, open, 0)
	for version := int32(0); version < writes; {
		changes, err, _ := next()
		ok(err)
		for _, event := range changes.Events {
			version++
			check(t, event.Stat.Version, version)
		}
	}
}

func TestMoreCallsThanTheWindowApplyInOrder(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	client.SendCreate(ctx, "/order", nil)
	var writes []*Pending[Stat]
	for version := range int32(2 * window) {
		writes = append(writes, client.SendSet(ctx, "/order", nil, Version(version)))
	}
	for _, write := range writes {
		must(write.Wait())
	}
}

func TestQueuedCallsShareMessagesAndAnUnansweredOneHoldsTheWindow(t *testing.T) {
	table := newTable()
	var writes []*unary
	for range window + 5 {
		writes = append(writes, newUnary(writeCall))
		table.insert(&writes[len(writes)-1].call)
	}
	drain := func() (sizes []int) {
		for table.hasUnsent() {
			sizes = append(sizes, len(table.nextBatch().Calls))
		}
		return sizes
	}
	check(t, drain(), []int{window / 2, window / 2})
	for id := range uint64(window - 1) {
		table.receive(&pb.Reply{Id: id + 2})
	}
	check(t, drain(), nil)
	table.rewind()
	check(t, drain(), []int{1})
	table.fail(clientClosed(), func(*call) bool { return true })
	check(t, []Outcome{writes[0].err.Outcome, writes[window].err.Outcome}, []Outcome{Unknown, NotApplied})
}

func TestARemoteMembersLoopbackAddressIsIgnored(t *testing.T) {
	known := newMembers(&settings{seeds: []string{"a:1"}})
	known.learn("a:1", []string{"gone:1"})
	known.learn("a:1", []string{"127.0.0.1:2", "[::1]:3", "localhost:4", "b:5", "a:1"})
	check(t, known.addresses, []string{"a:1", "b:5"})
}

func BenchmarkLockCycle(b *testing.B) {
	ctx, client := b.Context(), connect(b)
	path := fmt.Sprint("/benchmark/", client.SessionID())
	for b.Loop() {
		ok(must(client.Lock(ctx, path)).Release(ctx))
	}
}

// endsOnceSent is a context that ends when its caller waits, and the client has sent all that is queued.
type endsOnceSent struct {
	context.Context
	cancel func()
	engine *engine
}

func (c endsOnceSent) Done() <-chan struct{} {
	for hasUnsent := true; hasUnsent; runtime.Gosched() {
		c.engine.lock()
		hasUnsent = c.engine.table.hasUnsent()
		c.engine.unlock()
	}
	c.cancel()
	return c.Context.Done()
}

func TestTheNextSessionHasACancelledUpdateAndNotARefusedOne(t *testing.T) {
	option, suspend := withSuspend()
	ctx, client := t.Context(), connect(t, option)
	member := must(client.Group("/restored").Join(ctx, "a", []byte("old")))
	for _, status := range [][]byte{[]byte("new"), make([]byte, 2<<20)} {
		brief, cancel := context.WithCancel(ctx)
		member.Update(endsOnceSent{brief, cancel, client.engine}, status)
		cancel()
	}
	first := must(client.Get(ctx, "/restored/a"))
	check(t, string(first.Data), "new")
	suspend(time.Hour)
	eventually(t, "it had joined again", func() bool { return member.State() == Held })
	check(t, string(must(client.Get(ctx, "/restored/a")).Data), "new")
}
