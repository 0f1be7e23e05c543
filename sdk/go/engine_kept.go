package latchd

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// kept is a hold that is taken again in each new session.
type kept struct {
	engine *engine
	// Its cause is the loss for good, or the release.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// The latest hold that was granted.
	hold atomic.Pointer[Hold]
	// It is closed once the last hold has been given up.
	done chan struct{}
	// Otherwise a removal or a refusal is someone's decision, which asking again would undo.
	persists bool

	// Requests are queued while it is locked, so that the server sees them in the order of the edits.
	mutex sync.Mutex
	// The request as it was before the edits.
	request proto.Message
	edits   []edit
	// The latest request for it, granted or not.
	asking *Hold
}

// edit repeats a write in the request. It counts from when the write is queued, whether or not its caller
// still waits, unless the answer says that it did not apply.
type edit struct {
	write *unary
	apply func(request proto.Message)
}

// keep takes a hold. If persistent is not nil, it changes the later requests, and those follow a removal or
// a refusal too.
func (e *engine) keep[M any, P message[M]](
	ctx context.Context, request proto.Message, options []Option, persistent func(request proto.Message),
) (*kept, P, error) {
	hold, err := e.ask(ctx, request, options)
	if err != nil {
		return nil, nil, err
	}
	grant, err := hold.granted[M, P](ctx)
	if err != nil {
		return nil, nil, err
	}
	k := &kept{engine: e, done: make(chan struct{}), request: proto.Clone(request), asking: hold}
	if k.persists = persistent != nil; k.persists {
		persistent(k.request)
	}
	k.ctx, k.cancel = context.WithCancelCause(context.Background())
	k.hold.Store(hold)
	e.spawn(func() {
		defer close(k.done)
		k.cancel(k.run())
	})
	return k, grant, nil
}

func (k *kept) run() error {
	for {
		hold := k.hold.Load()
		select {
		case <-hold.Context().Done():
		case <-k.ctx.Done():
		}
		hold.giveUp()
		for err := context.Cause(hold.Context()); err != nil; err = k.askAgain() {
			switch {
			case k.ctx.Err() != nil, reasonOf(err) == ErrClosed:
				return err
			case reasonOf(err) == ErrSessionExpired, err == errReleased:
			case isTransient(err):
				k.engine.pause(k.ctx, retryPause)
			case !k.persists:
				return err
			case reasonOf(err) != ErrLost:
				k.engine.log.add(slog.LevelWarn, "cannot create a kept node again yet", "error", err)
				k.engine.pause(k.ctx, time.Second)
			}
		}
	}
}

func (k *kept) askAgain() error {
	k.mutex.Lock()
	hold, err := k.engine.ask(k.ctx, k.latest(), nil)
	if err == nil {
		k.asking = hold
	}
	k.mutex.Unlock()
	if err != nil {
		return err
	}
	if _, err = hold.granted[pb.ReleaseResponse](k.ctx); err == nil {
		k.hold.Store(hold)
	}
	return err
}

// latest returns a copy of the request with its edits, and forgets those that are answered. It needs the
// mutex.
func (k *kept) latest() proto.Message {
	latest, unanswered := proto.Clone(k.request), []edit(nil)
	for _, edit := range k.edits {
		select {
		case <-edit.write.done:
			if err := edit.write.err; err != nil && err.Outcome != Unknown {
				continue
			}
			if unanswered == nil {
				edit.apply(k.request)
				edit.apply(latest)
				continue
			}
		default:
		}
		edit.apply(latest)
		unanswered = append(unanswered, edit)
	}
	k.edits = unanswered
	return latest
}

// update makes a write, unless the hold is gone for good, and has apply repeat it for later sessions.
func (k *kept) update[R proto.Message](
	ctx context.Context, client *Client, write proto.Message, apply func(request R),
) error {
	if err := context.Cause(k.ctx); err != nil {
		return err
	}
	k.mutex.Lock()
	k.latest()
	if k.persists {
		// A request that waits would make the node as it was before this write, so it is made anew.
		k.asking.withdraw()
	}
	pending := client.send(ctx, writeCall, write, nil, nothing)
	k.edits = append(k.edits, edit{pending.unary, func(request proto.Message) { apply(request.(R)) }})
	k.mutex.Unlock()
	_, err := pending.Wait()
	return err
}

// State says how it stands at this instant. Suspended also covers the time from an expiry until it is
// taken again in the next session.
func (k *kept) State() HoldState {
	hold := k.hold.Load()
	state := hold.State()
	switch end := context.Cause(k.ctx); {
	case reasonOf(end) == ErrReleased:
		return Released
	case end != nil:
		return Lost
	case isTransient(context.Cause(hold.Context())):
		return Suspended
	default:
		return state
	}
}

// Context returns a context that is cancelled, with a cause, when someone else has replaced or removed it,
// when it is released, or when the client is closed. It outlasts expired sessions.
func (k *kept) Context() context.Context { return k.ctx }

// Release ends it, and waits for the server to confirm. If it was lost for good before, it returns why.
// The release goes out even if ctx has ended: that only stops the wait.
func (k *kept) Release(ctx context.Context) error {
	k.cancel(errReleased)
	if end := context.Cause(k.ctx); end != errReleased {
		return end
	}
	if err := awaitRelease(ctx, k.done); err != nil {
		return err
	}
	if err := k.hold.Load().confirm(ctx); reasonOf(err) != ErrSessionExpired {
		return err
	}
	return nil
}
