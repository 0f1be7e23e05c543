package latchd

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// unary is a call that has one reply.
type unary struct {
	call
	done     chan struct{}
	response []byte
	err      *Error
}

func newUnary(shape shape) *unary {
	u := &unary{done: make(chan struct{})}
	u.shape, u.listener = shape, u
	return u
}

func (u *unary) receive(reply *pb.Reply) bool {
	u.response = reply.Response
	close(u.done)
	return false
}

func (u *unary) fail(err *Error) {
	u.err = err
	close(u.done)
}

func (u *unary) rewind() {}

// enqueueOwn queues a write of the engine's own, which no limit may refuse. It needs the lock.
func (e *engine) enqueueOwn(request proto.Message) *unary {
	u := newUnary(writeCall)
	if err := u.encode(request); err != nil {
		u.fail(err)
	} else {
		e.table.insert(&u.call)
	}
	return u
}

// Pending is a request that is on its way.
type Pending[T any] struct {
	engine *engine
	ctx    context.Context
	unary  *unary
	result func(response []byte) (T, error)
}

// Wait returns the request's result. If the request's context ends first, a write applies once or not at
// all, and the error's outcome says whether it may.
func (p *Pending[T]) Wait() (result T, _ error) {
	u := p.unary
	select {
	case <-u.done:
	case <-p.ctx.Done():
		if err := p.engine.giveUp(u, cancelled(p.ctx)); err != nil {
			return result, err
		}
	}
	if u.err != nil {
		return result, u.err
	}
	return p.result(u.response)
}

// giveUp returns nil if the call has ended meanwhile. A write that was sent goes on.
func (e *engine) giveUp(u *unary, err *Error) *Error {
	e.lock()
	defer e.unlock()
	select {
	case <-u.done:
		return nil
	default:
	}
	if err = u.interrupted(err); !u.mayHaveApplied() {
		e.table.remove(&u.call)
		u.fail(err)
	}
	return err
}

// send queues a unary call now, so that calls apply in the order in which they were made.
func (c *Client) send[T, M any, P message[M]](
	ctx context.Context, shape shape, request proto.Message, options []Option, result func(P) T,
) *Pending[T] {
	e, u := c.engine, newUnary(shape)
	if err := e.prepare(ctx, &u.call, request, options); err != nil {
		u.fail(err)
	} else {
		e.lock()
		e.submit(&u.call)
		e.unlock()
	}
	return &Pending[T]{e, ctx, u, func(encoded []byte) (value T, _ error) {
		response, err := decode[M, P](encoded)
		if err != nil {
			return value, err
		}
		return result(response), nil
	}}
}

func (c *Client) read[T, M any, P message[M]](
	ctx context.Context, request proto.Message, options []Option, result func(P) T,
) (T, error) {
	return c.send(ctx, readCall, request, options, result).Wait()
}

func (c *Client) write[T, M any, P message[M]](
	ctx context.Context, request proto.Message, options []Option, result func(P) T,
) (T, error) {
	return c.send(ctx, writeCall, request, options, result).Wait()
}

// do makes a write whose response says nothing.
func (c *Client) do(ctx context.Context, request proto.Message, options ...Option) error {
	_, err := c.write(ctx, request, options, nothing)
	return err
}

// nothing takes any response, since a message with no fields passes over those of another.
func nothing(*pb.ReleaseResponse) struct{} { return struct{}{} }

// allPages gathers a list whose request has the field `after`.
func (c *Client) allPages[T, M any, P interface {
	message[M]
	GetNext() string
}](ctx context.Context, request proto.Message, options []Option, items func(P) []T) ([]T, error) {
	var all []T
	for {
		next, err := c.read(ctx, request, options, func(page P) string {
			all = append(all, items(page)...)
			return page.GetNext()
		})
		if err != nil {
			return nil, err
		}
		if next == "" {
			return all, nil
		}
		options = append(options[:len(options):len(options)], After(next))
	}
}
