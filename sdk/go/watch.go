package latchd

import (
	"context"
	"iter"

	pb "latchd/latchdv1"
)

// EventKind says what happened to a node.
type EventKind string

// The kinds of event.
const (
	Created         EventKind = "CREATED"
	Changed         EventKind = "CHANGED"
	Deleted         EventKind = "DELETED"
	ChildrenChanged EventKind = "CHILDREN_CHANGED" // Only from [Client.WatchChildrenOnce].
)

// Event is a change to one node.
type Event struct {
	Kind EventKind
	Path string
	// The node after the change. It is empty for a deletion.
	Node
}

// Changes has the events of one or more whole writes, or a whole fresh state.
type Changes struct {
	// Forget what you knew: Events is the present state, as creations.
	Reset bool
	// In order. Nodes that the caller may not read are left out.
	Events []Event
	// Everything up to here has been delivered. [AfterZxid] resumes from it.
	Zxid uint64
}

func toEvent(event *pb.Event) Event {
	return Event{EventKind(event.Kind.String()), event.Path, Node{event.Data, toStat(event.Stat)}}
}

// Watch gives the state of a node, which need not exist, and then every change with its data. It takes
// [Recursive], [AfterZxid] and [ChangesOnly].
func (c *Client) Watch(ctx context.Context, path string, options ...Option) iter.Seq2[Changes, error] {
	return c.subscribe(ctx, &pb.WatchRequest{Path: path}, options, gatherChanges)
}

func gatherChanges() func(*pb.WatchResponse) (Changes, bool) {
	var changes Changes
	return func(part *pb.WatchResponse) (Changes, bool) {
		if part.Reset_ {
			changes = Changes{Reset: true}
		}
		changes.Events, changes.Zxid = append(changes.Events, each(part.Events, toEvent)...), part.Zxid
		gathered := changes
		if part.Zxid != 0 {
			changes = Changes{}
		}
		return gathered, part.Zxid != 0
	}
}

// WatchOnce is a node as it was when a one-shot watch was set on it.
type WatchOnce struct {
	// It is nil if there was no such node.
	Node *Node
	// Its children, if they are what is watched.
	Children []string
	change   *oneShot[pb.Event]
}

// WatchOnce reads a node, and watches once for it to be created, changed or deleted.
func (c *Client) WatchOnce(ctx context.Context, path string) (*WatchOnce, error) {
	return c.watchOnce(ctx, &pb.WatchOnceRequest{Path: path})
}

// WatchChildrenOnce lists a node's children, and watches once for one to come or go.
func (c *Client) WatchChildrenOnce(ctx context.Context, path string) (*WatchOnce, error) {
	return c.watchOnce(ctx, &pb.WatchOnceRequest{Path: path, Children: true})
}

func (c *Client) watchOnce(ctx context.Context, request *pb.WatchOnceRequest) (*WatchOnce, error) {
	feed, first, err := c.engine.begin[pb.WatchOnceResponse](ctx, request)
	if err != nil {
		return nil, err
	}
	node := optional(first.Stat, func(stat *pb.Stat) Node { return Node{first.Data, toStat(stat)} })
	return &WatchOnce{node, first.Children, newOneShot[pb.Event](feed)}, nil
}

// Changed waits for the first change since the watch was set. Every call gives the same one.
func (w *WatchOnce) Changed(ctx context.Context) (Event, error) {
	event, err := w.change.wait(ctx, (*pb.WatchOnceResponse).GetEvent)
	if err != nil {
		return Event{}, err
	}
	return toEvent(event), nil
}

// Close ends a watch that has not fired.
func (w *WatchOnce) Close() { w.change.feed.close() }
