package latchd

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// HoldState says how a hold stands.
type HoldState string

// The states of a hold.
const (
	// Held means that it is yours.
	Held HoldState = "held"
	// Suspended means that the connection is down. Nobody else is granted the hold before it is reported
	// lost, but the client would not hear if its node were deleted.
	Suspended HoldState = "suspended"
	// Lost means that it is gone for good.
	Lost HoldState = "lost"
	// Released means that you gave it back before it was lost.
	Released HoldState = "released"
)

var errReleased = newError(ErrReleased, Rejected, "the hold was released")

// Hold is something that the session has been granted: a lock, a leadership, an item or a pick.
// Release it when the work has stopped, also after a loss.
type Hold struct {
	engine *engine
	ctx    holdContext
	cancel context.CancelCauseFunc
	// It is closed at the grant, or at an end that comes first.
	settled chan struct{}

	// The engine's lock guards the rest.
	call call
	// By the engine's clock.
	askedAt     time.Duration
	grant       []byte
	isInLine    bool
	isGranted   bool
	isSuspended bool
	isAsked     bool
	asked       chan struct{}
	changed     broadcast
	end         *Error
	isGivenUp   bool
	// The call that gives the hold back, if the server needs one.
	release *unary
	// Another hold has taken its place, so its release has nothing to confirm.
	isExchanged bool
}

// holdContext looks at the clock whenever it is asked, since a timer can be late after a pause.
type holdContext struct {
	context.Context
	engine *engine
}

func (c *holdContext) Done() <-chan struct{} {
	c.engine.expireIfDue()
	return c.Context.Done()
}

func (c *holdContext) Err() error {
	c.engine.expireIfDue()
	return c.Context.Err()
}

// Context returns a context for the work under the hold. It is cancelled when the hold is lost: before
// the session can expire or first thing after a pause, and at once when someone deletes the hold's node.
// [context.Cause] then says why. A release cancels it too, with [ErrReleased].
//
// It has the values of the context that acquired the hold, but not its deadline or cancellation.
func (h *Hold) Context() context.Context { return &h.ctx }

// State says how the hold stands at this instant, by the clock.
func (h *Hold) State() HoldState {
	h.engine.lock()
	defer h.engine.unlock()
	return h.state()
}

func (h *Hold) state() HoldState {
	switch {
	case h.end == errReleased:
		return Released
	case h.end != nil:
		return Lost
	case h.isSuspended:
		return Suspended
	default:
		return Held
	}
}

// Changed waits until the state differs from known, and returns the new one.
func (h *Hold) Changed(ctx context.Context, known HoldState) (HoldState, error) {
	for {
		h.engine.lock()
		state, changed := h.state(), h.changed.wait()
		h.engine.unlock()
		if state != known {
			return state, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return known, cancelled(ctx)
		}
	}
}

// ValidFor returns how long the hold is sure to last if no further heartbeat is answered.
func (h *Hold) ValidFor() time.Duration {
	h.engine.lock()
	defer h.engine.unlock()
	if h.end != nil {
		return 0
	}
	return h.engine.validFor()
}

// Asked returns a channel that is closed when someone asks the holder to let go. Nothing is taken from it.
func (h *Hold) Asked() <-chan struct{} {
	h.engine.lock()
	defer h.engine.unlock()
	return h.askedChannel()
}

func (h *Hold) askedChannel() chan struct{} {
	if h.asked == nil {
		h.asked = make(chan struct{})
	}
	return h.asked
}

// Release gives the hold back, and waits for the server to confirm. If the hold was lost before, it
// returns why. It may be called again.
//
// The release goes out even if ctx has ended: that only stops the wait.
func (h *Hold) Release(ctx context.Context) error {
	h.giveUp()
	return h.confirm(ctx)
}

// giveUp releases or withdraws the hold, and does not wait.
func (h *Hold) giveUp() { h.endWith(releaseRequest) }

// withdraw gives it up only if it has not been granted.
func (h *Hold) withdraw() {
	h.engine.lock()
	defer h.engine.unlock()
	if !h.isGranted {
		h.endLocked(releaseRequest)
	}
}

func releaseRequest(id uint64) proto.Message { return &pb.ReleaseRequest{Hold: id} }

// endWith ends the hold, and sends that request if the server may know of it. Only the first call counts.
func (h *Hold) endWith(request func(id uint64) proto.Message) {
	h.engine.lock()
	defer h.engine.unlock()
	h.endLocked(request)
}

func (h *Hold) endLocked(request func(id uint64) proto.Message) {
	e := h.engine
	if h.isGivenUp {
		return
	}
	h.isGivenUp = true
	wasRefused := !h.isGranted && h.end != nil && h.end.Outcome == Rejected && h.end.Reason != ErrLost
	e.table.remove(&h.call)
	h.fail(errReleased)
	if !wasRefused && !e.isClosing && h.call.wasSent && h.call.id >= e.sessionStartsAt {
		h.release = e.enqueueOwn(request(h.call.id))
	}
}

// exchange asks for a hold in place of this one, whose release follows in case that fails.
func (h *Hold) exchange(ctx context.Context, request proto.Message) (*Hold, error) {
	e := h.engine
	next, err := e.newHold(ctx, request, nil)
	e.lock()
	defer e.unlock()
	defer h.endLocked(releaseRequest)
	if h.end != nil {
		return nil, h.end
	} else if err != nil {
		return nil, err
	}
	h.isExchanged = true
	e.submitHold(next)
	return next, nil
}

// confirm waits for the answer to what endWith sent.
func (h *Hold) confirm(ctx context.Context) error {
	if h.end != errReleased {
		return h.end
	} else if h.isExchanged {
		return nil
	}
	if err := awaitRelease(ctx, h.release.done); err != nil {
		return err
	}
	return h.release.err.orNil()
}

// awaitRelease waits until done or ctx ends. If ctx is the hold's own, the release itself has ended it, so
// the wait goes on. The session's deadline bounds it.
func awaitRelease(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
		if reasonOf(context.Cause(ctx)) != ErrReleased {
			return cancelled(ctx).withOutcome(Unknown)
		}
		<-done
	}
	return nil
}

func (h *Hold) receive(reply *pb.Reply) bool {
	switch reply.Kind {
	case pb.Reply_ITEM:
		if !h.isGranted {
			h.isGranted, h.grant = true, reply.Response
			close(h.settled)
		}
		h.setSuspended(false)
	case pb.Reply_ASKED:
		if !h.isAsked {
			h.isAsked = true
			close(h.askedChannel())
		}
	case pb.Reply_WAITING, pb.Reply_LAST:
		if h.isGranted || reply.Kind == pb.Reply_LAST {
			h.fail(newError(ErrLost, Rejected, "the server no longer has this hold"))
		}
		h.isInLine = true
		h.changed.wake()
	}
	return h.end == nil
}

func (h *Hold) fail(err *Error) {
	if h.end != nil {
		return
	}
	h.end = err
	h.cancel(err)
	h.changed.wake()
	if !h.isGranted {
		close(h.settled)
	}
}

func (h *Hold) setSuspended(isSuspended bool) {
	if h.isSuspended != isSuspended {
		h.isSuspended = isSuspended
		h.changed.wake()
	}
}

// The time waited is rounded down, so that no wait ends early.
func (h *Hold) rewind() {
	h.call.waitedMs, h.call.wasGranted = uint64((h.engine.now() - h.askedAt).Milliseconds()), h.isGranted
}

// ask queues a request for a hold.
func (e *engine) ask(ctx context.Context, request proto.Message, options []Option) (*Hold, error) {
	h, err := e.newHold(ctx, request, options)
	if err != nil {
		return nil, err
	}
	e.lock()
	defer e.unlock()
	e.submitHold(h)
	return h, nil
}

func (e *engine) newHold(ctx context.Context, request proto.Message, options []Option) (*Hold, error) {
	h := &Hold{engine: e, settled: make(chan struct{}), askedAt: e.now()}
	h.call.shape, h.call.listener = holdCall, h
	if err := e.prepare(ctx, &h.call, request, options); err != nil {
		return nil, err
	}
	h.ctx.engine = e
	h.ctx.Context, h.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	return h, nil
}

// submitHold needs the lock.
func (e *engine) submitHold(h *Hold) {
	e.submit(&h.call)
	if !e.hasHolds {
		e.hasHolds = true
		e.setWatchdog()
	}
}

// granted waits for the grant. One that comes after the deadline is an error. An error leaves no claim.
func (h *Hold) granted[M any, P message[M]](ctx context.Context) (grant P, err error) {
	select {
	case <-h.settled:
		h.engine.lock()
		err = h.end.orNil()
		h.engine.unlock()
	case <-ctx.Done():
		err = cancelled(ctx)
	}
	if err == nil {
		grant, err = decode[M, P](h.grant)
	}
	if err != nil {
		h.giveUp()
	}
	return grant, err
}

// hold asks for a hold, and waits for its grant.
func (c *Client) hold[T, M any, P message[M]](
	ctx context.Context, request proto.Message, options []Option, result func(*Hold, P) *T,
) (*T, error) {
	h, err := c.engine.ask(ctx, request, options)
	if err != nil {
		return nil, err
	}
	return h.result(ctx, result)
}

// result waits for the grant, and gives what the caller makes of it.
func (h *Hold) result[T, M any, P message[M]](ctx context.Context, result func(*Hold, P) *T) (*T, error) {
	grant, err := h.granted[M, P](ctx)
	if err != nil {
		return nil, err
	}
	return result(h, grant), nil
}
