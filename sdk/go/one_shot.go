package latchd

import (
	"context"
	"sync/atomic"
)

// oneShot is a feed that has one result, which all callers get.
type oneShot[T any] struct {
	feed *feed
	// It is full while a caller reads the feed.
	turn   chan struct{}
	result atomic.Pointer[T]
}

func newOneShot[T any](feed *feed) *oneShot[T] {
	return &oneShot[T]{feed: feed, turn: make(chan struct{}, 1)}
}

// wait reads until pick finds the result in an item, unless another caller has found it.
func (o *oneShot[T]) wait[M any, P message[M]](ctx context.Context, pick func(P) *T) (*T, error) {
	if result := o.result.Load(); result != nil {
		return result, nil
	}
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return nil, cancelled(ctx)
	}
	for o.result.Load() == nil {
		item, err := o.feed.next[M, P](ctx)
		if err != nil {
			return nil, err
		}
		o.result.Store(pick(item))
	}
	return o.result.Load(), nil
}
