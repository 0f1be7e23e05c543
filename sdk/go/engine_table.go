package latchd

import (
	"maps"
	"slices"

	pb "latchd/latchdv1"
)

const (
	// It leaves room for the other fields of its message.
	maxCallBytes = 4<<20 - 16<<10
	// More than a call's id, method name and framing can take.
	callOverhead = 128
	// A message stops growing here, so that the server can start on it.
	batchBytes             = 256 << 10
	unsubscribesPerMessage = 1024
	// The server keeps this many results, counted from the oldest call without a reply.
	window     = 4096
	maxBacklog = 1 << 20
)

type shape int

const (
	readCall shape = iota
	writeCall
	holdCall
	subscribeCall
)

// isRepeatable reports whether such a call may be sent again in another session.
func (s shape) isRepeatable() bool { return s == readCall || s == subscribeCall }

// listener gets a call's replies. Its methods run under the engine's lock, and never block.
type listener interface {
	// receive takes a reply that is no failure, and reports whether it wants more.
	receive(reply *pb.Reply) bool
	fail(err *Error)
	// rewind readies the call to be sent on a new stream.
	rewind()
}

type call struct {
	// It is 0 until the call is queued.
	id          uint64
	shape       shape
	method      string
	request     []byte
	resumeAfter uint64
	waitedMs    uint64
	wasGranted  bool
	listener    listener
	wasSent     bool
	isAnswered  bool
	isOver      bool
}

func (c *call) mayHaveApplied() bool { return c.wasSent && !c.shape.isRepeatable() }

// interrupted gives err the outcome that the call has if it ends now, without its reply.
func (c *call) interrupted(err *Error) *Error {
	if c.mayHaveApplied() {
		return err.withOutcome(Unknown)
	}
	return err.withOutcome(NotApplied)
}

// table has the calls that are not over, and knows which of them this stream has yet to carry.
type table struct {
	calls  map[uint64]*call
	nextID uint64
	// In order of id, from the oldest call that needs a first reply.
	unanswered []*call
	// In order of id.
	unsent      []*call
	unsubscribe []uint64
}

func newTable() table { return table{calls: map[uint64]*call{}, nextID: 1} }

func (t *table) insert(c *call) {
	c.id = t.nextID
	t.nextID++
	t.calls[c.id] = c
	t.unsent = append(t.unsent, c)
	// A resumed subscription may have nothing to say, and must not hold the window back.
	if c.shape != subscribeCall {
		t.unanswered = append(t.unanswered, c)
	}
}

func (t *table) remove(c *call) {
	if t.calls[c.id] != c {
		return
	}
	delete(t.calls, c.id)
	c.isOver, c.request = true, nil
	t.markAnswered(c)
	for len(t.unsent) > 0 && t.unsent[0].isOver {
		t.unsent = dropFirst(t.unsent)
	}
}

// abandon removes a subscription that the server has not ended.
func (t *table) abandon(c *call) {
	if !c.isOver && c.wasSent {
		t.unsubscribe = append(t.unsubscribe, c.id)
	}
	t.remove(c)
}

func (t *table) markAnswered(c *call) {
	c.isAnswered = true
	for len(t.unanswered) > 0 && t.unanswered[0].isAnswered {
		t.unanswered = dropFirst(t.unanswered)
	}
}

func (t *table) answeredBelow() uint64 {
	if len(t.unanswered) > 0 {
		return t.unanswered[0].id
	}
	return t.nextID
}

func (t *table) receive(reply *pb.Reply) {
	c := t.calls[reply.Id]
	switch {
	case c == nil:
	case reply.Failure != nil:
		t.remove(c)
		c.listener.fail(fromFailure(reply.Failure))
	case c.listener.receive(reply):
		t.markAnswered(c)
	case c.shape == subscribeCall && reply.Kind != pb.Reply_LAST:
		t.abandon(c)
	default:
		t.remove(c)
	}
}

// fail ends the calls that doomed picks.
func (t *table) fail(err *Error, doomed func(*call) bool) {
	for _, c := range t.calls {
		if doomed(c) {
			t.remove(c)
			c.listener.fail(c.interrupted(err))
		}
	}
	t.unsent = slices.DeleteFunc(t.unsent, func(c *call) bool { return c.isOver })
}

// rewind has a new stream carry everything again, in order of id.
func (t *table) rewind() {
	t.unsent, t.unsubscribe = nil, nil
	for _, id := range slices.Sorted(maps.Keys(t.calls)) {
		t.calls[id].listener.rewind()
		t.unsent = append(t.unsent, t.calls[id])
	}
}

func (t *table) hasHolds() bool {
	for _, c := range t.calls {
		if c.shape == holdCall {
			return true
		}
	}
	return false
}

func (t *table) hasUnsent() bool { return len(t.unsubscribe) > 0 || t.canSendNext() }

func (t *table) canSendNext() bool {
	return len(t.unsent) > 0 && t.unsent[0].id < t.answeredBelow()+window
}

// nextBatch takes all that is queued and fits in one message.
func (t *table) nextBatch() *pb.Calls {
	batch := &pb.Calls{AnsweredBelow: t.answeredBelow()}
	for bytes := 0; t.canSendNext(); t.unsent = dropFirst(t.unsent) {
		c := t.unsent[0]
		if c.isOver {
			continue
		}
		if bytes += len(c.request) + callOverhead; bytes > batchBytes && len(batch.Calls) > 0 {
			break
		}
		c.wasSent = true
		batch.Calls = append(batch.Calls, &pb.Call{
			Id: c.id, Method: c.method, Request: c.request,
			ResumeAfter: c.resumeAfter, WaitedMs: c.waitedMs, WasGranted: c.wasGranted,
		})
	}
	count := min(len(t.unsubscribe), unsubscribesPerMessage)
	batch.Unsubscribe, t.unsubscribe = t.unsubscribe[:count], t.unsubscribe[count:]
	return batch
}

// dropFirst clears the slot, so that the array does not keep its value alive.
func dropFirst[T any](queue []T) []T {
	clear(queue[:1])
	return queue[1:]
}
