package latchd

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// Barrier holds callers back for as long as it is set. It belongs to no session.
type Barrier struct {
	client *Client
	path   string
}

// Barrier returns the barrier at path.
func (c *Client) Barrier(path string) Barrier { return Barrier{c, path} }

// Set puts the barrier up, unless it is. It takes [WithACL].
func (b Barrier) Set(ctx context.Context, options ...Option) error {
	return b.client.do(ctx, &pb.SetBarrierRequest{Path: b.path}, options...)
}

// Remove lets all that wait go on.
func (b Barrier) Remove(ctx context.Context) error {
	return b.client.do(ctx, &pb.RemoveBarrierRequest{Path: b.path})
}

// Wait returns once the barrier is down. It outlasts outages and expired sessions.
func (b Barrier) Wait(ctx context.Context) error {
	return b.client.pass(ctx, &pb.WaitAtBarrierRequest{Path: b.path})
}

// Arrive begins to wait. Any removal after it returns lets the waiter pass, however brief it is.
func (b Barrier) Arrive(ctx context.Context) (*Waiting, error) {
	return b.client.arrive(ctx, &pb.WaitAtBarrierRequest{Path: b.path})
}

// Waiting is a wait at a barrier that has begun.
type Waiting struct{ opening *oneShot[pb.Passage] }

// Passed returns once the barrier has been down. Any number of goroutines may call it.
func (w *Waiting) Passed(ctx context.Context) error {
	_, err := w.opening.wait(ctx, ifOpen)
	return err
}

func ifOpen(passage *pb.Passage) *pb.Passage {
	if passage.Open {
		return passage
	}
	return nil
}

// Close ends a wait that has not passed.
func (w *Waiting) Close() { w.opening.feed.close() }

func (c *Client) arrive(ctx context.Context, request proto.Message) (*Waiting, error) {
	feed, first, err := c.engine.begin[pb.Passage](ctx, request)
	if err != nil {
		return nil, err
	}
	waiting := &Waiting{newOneShot[pb.Passage](feed)}
	waiting.opening.result.Store(ifOpen(first))
	return waiting, nil
}

func (c *Client) pass(ctx context.Context, request proto.Message) error {
	waiting, err := c.arrive(ctx, request)
	if err != nil {
		return err
	}
	defer waiting.Close()
	return waiting.Passed(ctx)
}

// DoubleBarrier lets a group start together and finish together.
type DoubleBarrier struct {
	client *Client
	path   string
	size   uint32
}

// DoubleBarrier returns the double barrier at path, where size members start a round.
func (c *Client) DoubleBarrier(path string, size uint32) DoubleBarrier {
	return DoubleBarrier{c, path, size}
}

// Round is a round of a double barrier that this member is in. Releasing it leaves without waiting.
type Round struct {
	*Hold
	barrier DoubleBarrier
	number  uint64
}

// Enter waits until enough members have entered. One that is cancelled or times out no longer counts.
// It takes [Wait], [Label] and [WithACL].
func (b DoubleBarrier) Enter(ctx context.Context, options ...Option) (*Round, error) {
	return b.client.hold(ctx, &pb.EnterRequest{Path: b.path, Size: b.size}, options, b.round)
}

// Request is [DoubleBarrier.Enter] with a [Ticket].
func (b DoubleBarrier) Request(ctx context.Context, options ...Option) (*Ticket[Round], error) {
	return b.client.ticket(ctx, &pb.EnterRequest{Path: b.path, Size: b.size}, options, b.round)
}

func (b DoubleBarrier) round(hold *Hold, entered *pb.Entered) *Round {
	return &Round{hold, b, entered.Round}
}

// Leave leaves, and waits until all members have left or died. Leaving cancels the round's own context,
// so give it another.
func (r *Round) Leave(ctx context.Context) error {
	if err := r.Release(ctx); err != nil {
		return err
	}
	return r.barrier.client.pass(ctx, &pb.AwaitOthersRequest{Path: r.barrier.path, Round: r.number})
}
