package latchd

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	pb "latchd/latchdv1"
)

// Timers stand still while the machine is suspended, so a client with holds reads the clock this often.
const clockCheck = 100 * time.Millisecond

// engine keeps one session on one pipelined stream. It knows three shapes of call (unary calls, holds
// and subscriptions) and no recipe.
//
// Callers put calls in the table. A link's goroutines send them in batches, hand the replies back and
// send heartbeats. No code of the user's runs on those goroutines or under the lock, not even a
// context's methods or a log handler.
type engine struct {
	*settings
	log *logQueue
	// It ends when the client is closed.
	lifetime   context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	// When the session's validity ends by the settings' clock, or 0 with no session.
	// It is written under the lock.
	deadline atomic.Int64

	mutex   sync.Mutex
	table   table
	members members
	session *pb.SessionInfo
	// Holds with lower ids went with earlier sessions.
	sessionStartsAt uint64
	// The one stream that may speak for the session.
	link      *link
	isClosing bool
	// It notices the deadline when nobody else looks at the clock.
	watchdog *time.Timer
	hasHolds bool
}

func newEngine(settings *settings) *engine {
	e := &engine{settings: settings, log: newLogQueue(settings.logger)}
	e.table, e.members = newTable(), newMembers(settings)
	e.lifetime, e.stop = context.WithCancel(context.Background())
	e.watchdog = time.AfterFunc(maxTimeout, func() {
		e.lock()
		defer e.unlock()
		e.hasHolds = e.table.hasHolds()
		e.setWatchdog()
	})
	return e
}

// lock is the only way to the state, so that whoever wakes first notices a deadline that has passed.
func (e *engine) lock() {
	e.mutex.Lock()
	if e.session != nil && e.validFor() == 0 {
		const message = "the session expired: no member confirmed it in time"
		e.endSession(newError(ErrSessionExpired, Rejected, message))
	}
}

func (e *engine) unlock() {
	if link := e.link; link != nil && link.isAttached && (link.heartbeatIsDue || e.table.hasUnsent()) {
		notify(link.hasUnsent)
	}
	e.mutex.Unlock()
}

// expireIfDue takes the lock only if the deadline has passed.
func (e *engine) expireIfDue() {
	if deadline := e.deadline.Load(); deadline != 0 && int64(e.now()) >= deadline {
		e.lock()
		defer e.unlock()
	}
}

func (e *engine) validFor() time.Duration {
	return max(time.Duration(e.deadline.Load())-e.now(), 0)
}

func (e *engine) setWatchdog() {
	switch {
	case e.session == nil:
		e.watchdog.Stop()
	case e.hasHolds:
		e.watchdog.Reset(min(e.validFor(), clockCheck))
	default:
		e.watchdog.Reset(e.validFor())
	}
}

// submit queues a call, or fails it at once.
func (e *engine) submit(c *call) {
	switch {
	case e.isClosing:
		c.listener.fail(clientClosed())
	case len(c.request) > maxCallBytes:
		const limits = "the limits are 4 MiB a request and 1 MiB a value"
		c.listener.fail(newError(ErrTooLarge, Rejected, "a request has %d bytes: %s", len(c.request), limits))
	case len(e.table.unanswered) >= maxBacklog:
		c.listener.fail(newError(ErrLimit, NotApplied, "%d calls are waiting already", maxBacklog))
	default:
		e.table.insert(c)
	}
}

// renew moves the deadline on, by the answer to a heartbeat that was sent at that time.
func (e *engine) renew(sent time.Duration, validity *pb.Validity) {
	if e.session != nil {
		e.deadline.Store(max(e.deadline.Load(), int64(sent+fromMilliseconds(validity.GetValidForMs()))))
	}
}

func (e *engine) receive(replies []*pb.Reply) {
	var expiry *Error
	for _, reply := range replies {
		if Reason(reply.Failure.GetReason()) == ErrSessionExpired {
			expiry = fromFailure(reply.Failure)
		}
		e.table.receive(reply)
	}
	// Under the same lock, so that a caller who tries again is already in the next session.
	if expiry != nil {
		e.endSession(expiry)
	}
}

// endSession forgets the key, which keeps the session from ever being resumed.
func (e *engine) endSession(err *Error) {
	e.session = nil
	e.sessionStartsAt = e.table.nextID
	e.dropLink(err)
	e.table.fail(err, func(c *call) bool { return !c.shape.isRepeatable() })
	// Last, so that expireIfDue never returns while a holder has yet to be told.
	e.deadline.Store(0)
}

// detach ends the stream, because of err.
func (e *engine) detach(err *Error) {
	e.dropLink(err)
	if e.session == nil {
		// With no session to recognise it, a second copy of a write would apply again.
		e.table.fail(err, (*call).mayHaveApplied)
	} else if err.Reason == ErrSessionExpired {
		e.endSession(err)
	}
	for _, c := range e.table.calls {
		if hold, ok := c.listener.(*Hold); ok {
			hold.setSuspended(true)
		}
	}
}

func (e *engine) dropLink(err *Error) {
	if e.link != nil {
		e.link.cancel(err)
		e.link = nil
	}
}

func (e *engine) isClosed() bool { return e.isClosing && e.session == nil }

// spawn runs work that ends by itself once the client is closed, and that close waits for.
func (e *engine) spawn(work func()) {
	e.lock()
	defer e.unlock()
	if e.isClosing {
		go work()
	} else {
		e.goroutines.Go(work)
	}
}

func (e *engine) close() error {
	e.lock()
	e.isClosing = true
	// Holders hear of their loss before the server is told.
	isOpenEnded := func(c *call) bool { return c.shape == holdCall || c.shape == subscribeCall }
	e.table.fail(clientClosed(), isOpenEnded)
	var closed *unary
	if e.session != nil {
		closed = e.enqueueOwn(&pb.CloseRequest{})
	}
	e.unlock()

	var err *Error
	if closed != nil {
		select {
		case <-closed.done:
			if closed.err != nil && closed.err.Reason != ErrSessionExpired {
				err = closed.err
			}
		case <-time.After(e.connectTimeout):
			err = newError(ErrUnavailable, Unknown, "no member confirmed the close: the session will expire")
		}
	}

	e.lock()
	e.endSession(clientClosed())
	e.table.fail(clientClosed(), func(*call) bool { return true })
	e.setWatchdog()
	e.unlock()
	e.stop()
	e.goroutines.Wait()
	e.log.close()
	return err.orNil()
}

// notify leaves one signal in a channel that has room for one.
func notify(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// broadcast wakes all who wait for the next change. Its owner's lock guards it.
type broadcast struct{ next chan struct{} }

func (b *broadcast) wait() <-chan struct{} {
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

func (b *broadcast) wake() {
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// sleep reports whether all the time went by before the context ended.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	}
}

// pause sleeps, but not past the end of the context or of the client.
func (e *engine) pause(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	case <-e.lifetime.Done():
	}
}
