package latchd

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/grpc"

	pb "latchd/latchdv1"
)

const (
	// A heartbeat goes after a quarter of the timeout and is overdue a quarter later, which leaves nearly
	// half of it for finding another member.
	heartbeatsPerTimeout = 4
	maxFirstAttempt      = 2 * time.Second
	firstPause           = 10 * time.Millisecond
	maxPause             = 500 * time.Millisecond
	retryPause           = 100 * time.Millisecond
)

// link is one stream to one member.
type link struct {
	address string
	// Its cause says why the client ended the stream.
	ctx       context.Context
	cancel    context.CancelCauseFunc
	stream    grpc.ClientStream
	hasUnsent chan struct{}

	// The engine's lock guards the rest.
	isAttached bool
	// The first message counts as heartbeat 0.
	heartbeat      uint64
	heartbeatSent  time.Duration
	heartbeatIsDue bool
	acknowledged   uint64
}

// start connects, and leaves a goroutine that stays connected until the client is closed.
func (e *engine) start(ctx context.Context) error {
	link, err := e.connect(ctx)
	if err != nil && err.Reason == ErrUnavailable && e.allowOffline {
		e.goroutines.Go(func() { e.run(e.reconnect()) })
		return nil
	} else if err != nil {
		_ = e.close()
		return err
	}
	e.goroutines.Go(func() { e.run(link) })
	return nil
}

func (e *engine) run(link *link) {
	for pause := time.Duration(0); link != nil; link = e.reconnect() {
		since := time.Now()
		err := e.serve(link)
		if !e.leave(err) {
			return
		}
		e.log.add(slog.LevelDebug, "left a latchd member", "server", link.address, "error", err)
		// A member that accepts streams only to fail them must not make this loop spin.
		if time.Since(since) < maxPause {
			pause = backOff(e.lifetime, pause)
		} else {
			pause = 0
		}
	}
}

// leave ends the stream, and reports whether another is wanted.
func (e *engine) leave(err *Error) bool {
	e.lock()
	defer e.unlock()
	e.detach(err)
	return !e.isClosed()
}

// reconnect returns nil only if the client is closed.
func (e *engine) reconnect() *link {
	for {
		link, err := e.connect(e.lifetime)
		if err == nil || err.Reason == ErrClosed || e.lifetime.Err() != nil {
			return link
		}
		e.log.add(slog.LevelWarn, "no latchd member serves this client", "error", err)
		e.lock()
		if e.session == nil {
			e.table.fail(err, func(c *call) bool { return c.shape != subscribeCall })
		}
		e.unlock()
		backOff(e.lifetime, retryPause)
	}
}

// connect goes round the members until one serves, one refuses for good, or a round ends too late.
func (e *engine) connect(ctx context.Context) (*link, *Error) {
	deadline := time.Now().Add(e.connectTimeout)
	e.lock()
	patience := min(maxFirstAttempt, e.heartbeatPeriod())
	e.unlock()
	for pause := time.Duration(0); ; pause = backOff(ctx, pause) {
		var failures []string
		wasSlow := false
		for range e.members.count() {
			address, began := e.members.next(), time.Now()
			link, err := e.open(ctx, address, patience)
			switch {
			case err == nil:
				return link, nil
			case !e.leave(err):
				return nil, clientClosed()
			case ctx.Err() != nil:
				return nil, cancelled(ctx)
			case err.Reason == ErrAuthFailed, err.Reason == ErrAuthRequired, err.Reason == ErrBadArgument:
				return nil, err
			}
			failures = append(failures, address+": "+err.Message)
			wasSlow = wasSlow || time.Since(began) >= patience
		}
		left := time.Until(deadline)
		if left <= 0 {
			causes := strings.Join(failures, "; ")
			return nil, newError(ErrUnavailable, NotApplied, "cannot reach a server (%s)", causes)
		}
		if wasSlow {
			patience = max(patience, min(left, 2*patience))
		}
	}
}

func (e *engine) heartbeatPeriod() time.Duration {
	if e.session != nil {
		return fromMilliseconds(e.session.TimeoutMs) / heartbeatsPerTimeout
	}
	return e.sessionTimeout / heartbeatsPerTimeout
}

// open starts a stream, and opens or resumes the session on it. After an error, the caller must leave.
func (e *engine) open(ctx context.Context, address string, patience time.Duration) (*link, *Error) {
	l := &link{address: address, hasUnsent: make(chan struct{}, 1)}
	l.ctx, l.cancel = context.WithCancelCause(e.lifetime)
	e.lock()
	e.link = l
	key, isClosed := e.session.GetKey(), e.isClosed()
	if e.session != nil {
		// A member that hangs must not use up the validity, which another could still renew.
		patience = min(patience, e.heartbeatPeriod())
	}
	e.unlock()
	if isClosed {
		return nil, clientClosed()
	}
	defer context.AfterFunc(ctx, func() { l.cancel(nil) })()
	defer time.AfterFunc(patience, func() { l.cancel(connectionLost("no answer in %v", patience)) }).Stop()

	connection, err := e.dial(address)
	if err != nil {
		return nil, connectionLost("%v", err)
	}
	// Closing a connection can take seconds, which the search for the next member cannot spare.
	e.goroutines.Go(func() {
		<-l.ctx.Done()
		_ = connection.Close()
	})
	both := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	l.stream, err = connection.NewStream(e.withLogins(l.ctx), both, "/latchd.v1.Session/Pipeline")
	if err != nil {
		return nil, l.failure(err)
	}
	first := &pb.Calls{}
	if !e.withoutSession {
		first.Session = &pb.SessionRequest{TimeoutMs: uint32(e.sessionTimeout.Milliseconds()), ResumeKey: key}
	}
	l.heartbeatSent = e.now()
	// If it fails, so does the read, which says why.
	_ = l.stream.SendMsg(first)
	answer := &pb.Replies{}
	if err := l.stream.RecvMsg(answer); err != nil {
		return nil, l.failure(err)
	}
	if err := e.attach(l, answer); err != nil {
		return nil, err
	}
	return l, nil
}

// attach takes the member's first message.
func (e *engine) attach(l *link, answer *pb.Replies) *Error {
	e.lock()
	defer e.unlock()
	if e.link != l {
		return l.failure(context.Canceled)
	}
	validity := answer.Validity
	if !e.withoutSession {
		granted := fromMilliseconds(answer.Session.GetTimeoutMs())
		if granted == 0 {
			return newError(ErrBadReply, Unknown, "the server's first reply has no session")
		}
		if e.session == nil && granted.Milliseconds() < e.sessionTimeout.Milliseconds() {
			const warning = "latchd granted a shorter session timeout"
			e.log.add(slog.LevelWarn, warning, "asked", e.sessionTimeout, "granted", granted)
		}
		e.session, validity = answer.Session, answer.Session.Validity
	}
	l.isAttached = true
	e.renew(l.heartbeatSent, validity)
	e.setWatchdog()
	e.members.learn(l.address, validity.GetMembers())
	e.table.rewind()
	return nil
}

// serve works the stream until it fails, hangs or is no longer wanted.
func (e *engine) serve(l *link) *Error {
	e.goroutines.Go(func() { e.send(l) })
	e.goroutines.Go(func() { e.sendHeartbeats(l) })
	for {
		message := &pb.Replies{}
		if err := l.stream.RecvMsg(message); err != nil {
			return l.failure(err)
		}
		e.lock()
		if e.link == l {
			if validity := message.Validity; validity != nil && validity.Id == l.heartbeat {
				l.acknowledged = l.heartbeat
				e.renew(l.heartbeatSent, validity)
				e.members.learn(l.address, validity.Members)
			}
			e.members.learn(l.address, message.Members)
			e.receive(message.Replies)
		}
		e.unlock()
	}
}

func (e *engine) send(l *link) {
	for ended := l.ctx.Done(); ; {
		select {
		case <-ended:
			return
		case <-l.hasUnsent:
		}
		var batch *pb.Calls
		e.lock()
		if e.link == l && (l.heartbeatIsDue || e.table.hasUnsent()) {
			batch = e.table.nextBatch()
			if l.heartbeatIsDue {
				batch.Heartbeat, l.heartbeatIsDue = &pb.HeartbeatRequest{Id: l.heartbeat}, false
			}
		}
		e.unlock()
		if batch != nil && l.stream.SendMsg(batch) != nil {
			return
		}
	}
}

// sendHeartbeats is apart from send, which blocks while the member does not read.
func (e *engine) sendHeartbeats(l *link) {
	e.lock()
	period := e.heartbeatPeriod()
	pause := l.heartbeatSent + period - e.now()
	e.unlock()
	for ; sleep(l.ctx, pause); pause = period {
		e.lock()
		if l.acknowledged < l.heartbeat {
			l.cancel(connectionLost("the member did not answer a heartbeat"))
		} else {
			l.heartbeat++
			l.heartbeatSent, l.heartbeatIsDue = e.now(), true
		}
		e.unlock()
	}
}

// failure says why the stream ended with err.
func (l *link) failure(err error) *Error {
	if cause, ok := errors.AsType[*Error](context.Cause(l.ctx)); ok {
		// Whatever the cause did to the session, it has done already.
		return connectionLost("%s", cause.Message)
	}
	switch {
	case err == io.EOF:
		return connectionLost("the member ended the stream")
	case l.stream == nil:
		return fromStatus(err, nil)
	default:
		return fromStatus(err, l.stream.Trailer())
	}
}

// backOff sleeps for about pause, with jitter so that clients do not return at once, and gives the next.
func backOff(ctx context.Context, pause time.Duration) time.Duration {
	if pause > 0 {
		sleep(ctx, pause-rand.N(pause/2))
	}
	return min(max(2*pause, firstPause), maxPause)
}
