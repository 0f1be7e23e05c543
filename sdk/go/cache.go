package latchd

import (
	"context"
	"iter"
	"log/slog"
	"sync"
)

// cache is what the caches share: a goroutine that applies a subscription's updates under a lock.
type cache struct {
	stop context.CancelCauseFunc
	done chan struct{}

	mutex   sync.RWMutex
	changed broadcast
	end     error
}

// follow returns once the first update has been applied. The context bounds only that wait.
func (c *cache) follow[T any](
	ctx context.Context, e *engine, watch func(context.Context) iter.Seq2[T, error], apply func(T),
) error {
	var lifetime context.Context
	lifetime, c.stop = context.WithCancelCause(context.Background())
	c.done = make(chan struct{})
	isFull := false
	e.spawn(func() {
		defer close(c.done)
		for update, err := range watch(lifetime) {
			c.mutex.Lock()
			switch {
			case err == nil:
				apply(update)
				isFull = true
			case lifetime.Err() != nil:
				c.end = context.Cause(lifetime)
			default:
				c.end = err
				if isFull && reasonOf(err) != ErrClosed {
					e.log.add(slog.LevelWarn, "a latchd cache is no longer kept up to date", "error", err)
				}
			}
			c.changed.wake()
			c.mutex.Unlock()
		}
	})
	err := c.WaitFor(ctx, func() bool {
		c.mutex.RLock()
		defer c.mutex.RUnlock()
		return isFull
	})
	if err != nil {
		c.Close()
	}
	return err
}

// WaitFor calls isMet now and whenever the cache has changed, until it returns true. It fails if the
// cache can no longer follow.
func (c *cache) WaitFor(ctx context.Context, isMet func() bool) error {
	for {
		c.mutex.Lock()
		changed, end := c.changed.wait(), c.end
		c.mutex.Unlock()
		if end != nil || isMet() {
			return end
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return cancelled(ctx)
		}
	}
}

// Err is nil while the cache follows. Then it says why it stopped, as when the client has lost READ.
func (c *cache) Err() error {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.end
}

// Close stops following. The cache keeps its last state.
func (c *cache) Close() {
	c.stop(newError(ErrClosed, NotApplied, "the cache is closed"))
	<-c.done
}
