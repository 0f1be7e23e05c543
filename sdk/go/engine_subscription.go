package latchd

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

const (
	// With this much unread, the server is told to stop until the consumer has caught up.
	maxUnreadBytes = 8 << 20
	// The most that one state or one change may take.
	maxUnfinishedBytes = 1 << 30
	// What an item costs beside its bytes.
	itemOverhead = 32
)

// feed is a streaming read that goes on across connections and sessions, with no gap and no repeat.
type feed struct {
	engine *engine
	// Each call is a copy of this.
	template call

	// The engine's lock guards the rest.
	call        *call
	unread      [][]byte
	unreadBytes int
	// Items that a resumed call would send again, so they wait for the one with a zxid.
	unfinished      [][]byte
	unfinishedBytes int
	isPaused        bool
	end             *Error
	changed         broadcast
}

func (e *engine) subscribe(ctx context.Context, request proto.Message, options []Option) (*feed, error) {
	f := &feed{engine: e}
	f.template.shape, f.template.listener = subscribeCall, f
	if err := e.prepare(ctx, &f.template, request, options); err != nil {
		return nil, err
	}
	e.lock()
	defer e.unlock()
	f.submit(0)
	return f, nil
}

// begin subscribes and waits for the first item, so that a refusal shows here and nothing later is missed.
func (e *engine) begin[M any, P message[M]](ctx context.Context, request proto.Message) (*feed, P, error) {
	f, err := e.subscribe(ctx, request, nil)
	if err != nil {
		return nil, nil, err
	}
	first, err := f.next[M, P](ctx)
	if err != nil {
		f.close()
		return nil, nil, err
	}
	return f, first, nil
}

func (f *feed) submit(resumeAfter uint64) {
	f.call = new(f.template)
	f.call.resumeAfter, f.isPaused = resumeAfter, false
	f.engine.submit(f.call)
}

func (f *feed) receive(reply *pb.Reply) bool {
	if reply.Kind == pb.Reply_LAST {
		f.deliver()
		f.fail(newError(ErrClosed, Rejected, "the subscription is over"))
		return false
	}
	f.unfinished = append(f.unfinished, reply.Response)
	if f.unfinishedBytes += len(reply.Response) + itemOverhead; f.unfinishedBytes > maxUnfinishedBytes {
		f.fail(newError(ErrTooLarge, Rejected, "the watched state is over 1 GiB: watch less"))
		return false
	}
	if reply.Zxid != 0 {
		f.call.resumeAfter, f.isPaused = reply.Zxid, f.unreadBytes > maxUnreadBytes
		f.deliver()
	}
	return !f.isPaused
}

func (f *feed) deliver() {
	f.unread = append(f.unread, f.unfinished...)
	f.unreadBytes += f.unfinishedBytes
	f.rewind()
	f.changed.wake()
}

func (f *feed) fail(err *Error) {
	f.end = err
	f.rewind()
	f.changed.wake()
}

func (f *feed) rewind() { f.unfinished, f.unfinishedBytes = nil, 0 }

// next waits for the next item. An error of the call comes after all that was delivered before it.
func (f *feed) next[M any, P message[M]](ctx context.Context) (P, error) {
	for ctx.Err() == nil {
		item, changed, err := f.take()
		if err != nil {
			return nil, err
		}
		if changed == nil {
			return decode[M, P](item)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil, cancelled(ctx)
}

// take returns an item, or else a channel to wait on, or else the error.
func (f *feed) take() ([]byte, <-chan struct{}, error) {
	f.engine.lock()
	defer f.engine.unlock()
	if len(f.unread) > 0 {
		item := f.unread[0]
		f.unread = dropFirst(f.unread)
		f.unreadBytes -= len(item) + itemOverhead
		return item, nil, nil
	}
	if f.isPaused && f.end == nil {
		f.submit(f.call.resumeAfter)
	}
	return nil, f.changed.wait(), f.end.orNil()
}

func (f *feed) close() {
	f.engine.lock()
	defer f.engine.unlock()
	f.engine.table.abandon(f.call)
	f.unread = nil
	f.fail(newError(ErrClosed, NotApplied, "the subscription is closed"))
}

// subscribe returns a sequence that subscribes for each loop over it. Each loop gets its own fold, which
// returns false for a message that is only a part of an update.
func (c *Client) subscribe[T, M any, P message[M]](
	ctx context.Context, request proto.Message, options []Option, newFold func() func(P) (T, bool),
) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		feed, err := c.engine.subscribe(ctx, proto.Clone(request), options)
		if err != nil {
			yield(none, err)
			return
		}
		defer feed.close()
		for fold := newFold(); ; {
			item, err := feed.next[M, P](ctx)
			if err != nil {
				yield(none, err)
				return
			}
			if update, isWhole := fold(item); isWhole && !yield(update, nil) {
				return
			}
		}
	}
}

// whole is the fold of a stream in which each message is an update.
func whole[P, T any](convert func(P) T) func() func(P) (T, bool) {
	return func() func(P) (T, bool) {
		return func(item P) (T, bool) { return convert(item), true }
	}
}
