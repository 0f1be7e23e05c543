package latchd

import (
	"context"
	"iter"

	pb "latchd/latchdv1"
)

// Counter is a signed 64-bit number that starts at 0. Its writes take [WithACL] and [Fenced].
type Counter struct {
	client *Client
	path   string
}

// Counter returns the counter at path.
func (c *Client) Counter(path string) Counter { return Counter{c, path} }

// Get reads the value. It takes [Local].
func (c Counter) Get(ctx context.Context, options ...Option) (int64, error) {
	return c.client.read(ctx, &pb.GetCounterRequest{Path: c.path}, options, (*pb.CounterValue).GetValue)
}

// Add adds to the value, and returns the new one.
func (c Counter) Add(ctx context.Context, delta int64, options ...Option) (int64, error) {
	return c.SendAdd(ctx, delta, options...).Wait()
}

// SendAdd is [Counter.Add] without the wait.
func (c Counter) SendAdd(ctx context.Context, delta int64, options ...Option) *Pending[int64] {
	request := &pb.AddRequest{Path: c.path, Delta: delta}
	return c.client.send(ctx, writeCall, request, options, (*pb.CounterChange).GetAfter)
}

// Set replaces the value, and returns the one before.
func (c Counter) Set(ctx context.Context, value int64, options ...Option) (before int64, _ error) {
	request := &pb.SetCounterRequest{Path: c.path, Value: value}
	return c.client.write(ctx, request, options, (*pb.CounterChange).GetBefore)
}

// CompareAndSet replaces the value only if it is as expected. It returns the one that it found.
func (c Counter) CompareAndSet(
	ctx context.Context, expected, value int64, options ...Option,
) (found int64, wasSet bool, err error) {
	request := &pb.SetCounterRequest{Path: c.path, Value: value, Expected: &expected}
	found, err = c.client.write(ctx, request, options, (*pb.CounterChange).GetBefore)
	return found, err == nil && found == expected, err
}

// Watch gives the present value, and then each change.
func (c Counter) Watch(ctx context.Context) iter.Seq2[int64, error] {
	request := &pb.WatchCounterRequest{Path: c.path}
	return c.client.subscribe(ctx, request, nil, whole((*pb.CounterValue).GetValue))
}

// ReserveIDs reserves count ids, at least one, that are higher than all that path has given out. They are
// all from first to last. It takes [WithACL].
func (c *Client) ReserveIDs(
	ctx context.Context, path string, count uint32, options ...Option,
) (first, last int64, _ error) {
	block, err := c.write(ctx, &pb.ReserveIdsRequest{Path: path, Count: count}, options, same[*pb.IdBlock])
	return block.GetFirst(), block.GetLast(), err
}
