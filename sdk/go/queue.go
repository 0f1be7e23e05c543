package latchd

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// Queue gives items out by priority, and then in the order in which they became ready.
type Queue struct {
	client *Client
	path   string
}

// Item is an item of a queue.
type Item struct {
	Data []byte
	// When it was put.
	Put time.Time
	// How often it was taken before, and came back.
	Returns int
}

// Delivery is an item that was taken. Unless it is acknowledged, it goes back to its place when it is
// released or the session ends.
type Delivery struct {
	*Hold
	Item
}

// ItemCounts says how many items a queue has, and how many consumers wait.
type ItemCounts struct {
	Ready, Delayed, Taken, ConsumersWaiting uint64
}

func toItem(item *pb.Item) Item {
	return Item{item.Data, time.UnixMilli(item.PutMs), int(item.Returns)}
}

// Queue returns the queue at path.
func (c *Client) Queue(path string) Queue { return Queue{c, path} }

// Put adds an item. It takes [Priority], [Delay], [Bound], [WithACL] and [Fenced].
func (q Queue) Put(ctx context.Context, data []byte, options ...Option) error {
	_, err := q.SendPut(ctx, data, options...).Wait()
	return err
}

// SendPut is [Queue.Put] without the wait.
func (q Queue) SendPut(ctx context.Context, data []byte, options ...Option) *Pending[struct{}] {
	return q.client.send(ctx, writeCall, &pb.PutRequest{Path: q.path, Data: data}, options, nothing)
}

// Take waits for an item. It takes [Wait] and [WithACL].
func (q Queue) Take(ctx context.Context, options ...Option) (*Delivery, error) {
	return q.client.hold(ctx, &pb.TakeRequest{Path: q.path}, options, delivery)
}

// Request is [Queue.Take] with a [Ticket].
func (q Queue) Request(ctx context.Context, options ...Option) (*Ticket[Delivery], error) {
	return q.client.ticket(ctx, &pb.TakeRequest{Path: q.path}, options, delivery)
}

func delivery(hold *Hold, item *pb.Item) *Delivery { return &Delivery{hold, toItem(item)} }

// Pop removes the first item for good, or returns nil if none is ready. If ctx ends while the request is
// under way, the item may be lost.
func (q Queue) Pop(ctx context.Context) (*Item, error) {
	return q.client.write(ctx, &pb.PopRequest{Path: q.path}, nil, func(r *pb.PopResponse) *Item {
		return optional(r.Item, toItem)
	})
}

// Counts counts the items and the consumers that wait.
func (q Queue) Counts(ctx context.Context) (ItemCounts, error) {
	return q.client.read(ctx, &pb.CountItemsRequest{Path: q.path}, nil, func(r *pb.ItemCounts) ItemCounts {
		return ItemCounts{r.Ready, r.Delayed, r.Taken, r.ConsumersWaiting}
	})
}

// Acknowledge deletes the item. If it fails, another consumer may get it. A release after it does nothing.
func (d *Delivery) Acknowledge(ctx context.Context) error {
	request := &pb.AcknowledgeRequest{}
	d.endWith(func(id uint64) proto.Message { request.Hold = id; return request })
	if d.end == errReleased && d.release.method != methodName(request) {
		return errReleased
	}
	return d.confirm(ctx)
}
