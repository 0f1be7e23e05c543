package latchd

import (
	"context"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// Ticket is a request for a hold that has its place in the wait queue, first or not. The methods that
// make one return as soon as it has, and their context bounds only that.
type Ticket[T any] struct {
	hold    *Hold
	result  func(context.Context) (*T, error)
	isSpent atomic.Bool
}

// IsWaiting reports whether the grant has yet to come.
func (t *Ticket[T]) IsWaiting() bool {
	select {
	case <-t.hold.settled:
		return false
	default:
		return true
	}
}

// Ready returns a channel that is closed once [Ticket.Granted] would not wait.
func (t *Ticket[T]) Ready() <-chan struct{} { return t.hold.settled }

// Granted waits for the grant, once. If ctx ends first, the request is withdrawn.
func (t *Ticket[T]) Granted(ctx context.Context) (*T, error) {
	defer t.Close()
	select {
	case <-t.hold.settled:
	case <-ctx.Done():
		return nil, cancelled(ctx)
	}
	if t.isSpent.Swap(true) {
		return nil, newError(ErrClosed, Rejected, "the ticket was closed or used")
	}
	return t.result(ctx)
}

// Close withdraws the request, unless [Ticket.Granted] has given the hold.
func (t *Ticket[T]) Close() {
	if !t.isSpent.Swap(true) {
		t.hold.giveUp()
	}
}

// RequestLock is [Client.Lock] with a [Ticket].
func (c *Client) RequestLock(ctx context.Context, path string, options ...Option) (*Ticket[Claim], error) {
	return c.ticket(ctx, &pb.AcquireRequest{Path: path}, options, exclusiveClaim(path))
}

// RequestReadLock is [Client.ReadLock] with a [Ticket].
func (c *Client) RequestReadLock(
	ctx context.Context, path string, options ...Option,
) (*Ticket[Claim], error) {
	return c.ticket(ctx, &pb.AcquireReadWriteRequest{Path: path, Shared: true}, options, sharedClaim)
}

// RequestWriteLock is [Client.WriteLock] with a [Ticket].
func (c *Client) RequestWriteLock(
	ctx context.Context, path string, options ...Option,
) (*Ticket[WriteClaim], error) {
	return c.ticket(ctx, &pb.AcquireReadWriteRequest{Path: path}, options, writeClaim(path))
}

// RequestMultiLock is [Client.MultiLock] with a [Ticket].
func (c *Client) RequestMultiLock(
	ctx context.Context, paths []string, options ...Option,
) (*Ticket[MultiClaim], error) {
	return c.ticket(ctx, &pb.AcquireAllRequest{Paths: paths}, options, multiClaim)
}

// RequestSemaphore is [Client.Semaphore] with a [Ticket].
func (c *Client) RequestSemaphore(
	ctx context.Context, path string, size uint32, options ...Option,
) (*Ticket[Claim], error) {
	return c.ticket(ctx, &pb.AcquirePermitsRequest{Path: path, Size: size}, options, sharedClaim)
}

// RequestMutex is [Client.Mutex] with a [Ticket].
func (c *Client) RequestMutex(ctx context.Context, path string, options ...Option) (*Ticket[Claim], error) {
	return c.RequestSemaphore(ctx, path, 1, options...)
}

// ticket asks for a hold, and waits until the request has its place.
func (c *Client) ticket[T, M any, P message[M]](
	ctx context.Context, request proto.Message, options []Option, result func(*Hold, P) *T,
) (*Ticket[T], error) {
	h, err := c.engine.ask(ctx, request, options)
	if err != nil {
		return nil, err
	}
	if err := h.awaitPlace(ctx); err != nil {
		h.giveUp()
		return nil, err
	}
	granted := func(ctx context.Context) (*T, error) { return h.result(ctx, result) }
	return &Ticket[T]{hold: h, result: granted}, nil
}

func (h *Hold) awaitPlace(ctx context.Context) error {
	for {
		h.engine.lock()
		isPlaced, end, changed := h.isInLine || h.isGranted, h.end, h.changed.wait()
		h.engine.unlock()
		if isPlaced || end != nil {
			return end.orNil()
		}
		select {
		case <-changed:
		case <-h.settled:
		case <-ctx.Done():
			return cancelled(ctx)
		}
	}
}
