package latchd

import (
	"context"
	"crypto/rand"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// WriteClaim is a write lock that was granted.
type WriteClaim struct {
	*Claim
	client  *Client
	request *pb.AcquireReadWriteRequest
}

// ReadLock waits for the shared side of the read-write lock at path, with the options of [Client.Lock].
func (c *Client) ReadLock(ctx context.Context, path string, options ...Option) (*Claim, error) {
	return c.hold(ctx, &pb.AcquireReadWriteRequest{Path: path, Shared: true}, options, sharedClaim)
}

// TryReadLock takes the read lock if it need not wait, and else returns nil with no error.
func (c *Client) TryReadLock(ctx context.Context, path string, options ...Option) (*Claim, error) {
	return nilIfTaken(c.ReadLock(ctx, path, onlyTry(options)...))
}

// WriteLock waits for the exclusive side of the read-write lock at path, with the options of
// [Client.Lock]. An owner that only reads is refused with [ErrUpgradeRefused].
func (c *Client) WriteLock(ctx context.Context, path string, options ...Option) (*WriteClaim, error) {
	request := &pb.AcquireReadWriteRequest{Path: path}
	if err := c.engine.applyOptions(request, options); err != nil {
		return nil, err
	}
	// A downgrade must name the writer's owner.
	if request.Owner == "" {
		request.Owner = rand.Text()
	}
	reading := proto.CloneOf(request)
	reading.Shared, reading.WaitMs = true, nil
	return c.hold(ctx, request, nil, func(hold *Hold, grant *pb.Grant) *WriteClaim {
		return &WriteClaim{exclusiveClaim(path)(hold, grant), c, reading}
	})
}

// TryWriteLock takes the write lock if it is free, and else returns nil with no error.
func (c *Client) TryWriteLock(ctx context.Context, path string, options ...Option) (*WriteClaim, error) {
	return nilIfTaken(c.WriteLock(ctx, path, onlyTry(options)...))
}

// Downgrade turns the write lock into a read lock with the same token. No writer gets in between.
// After an error, neither lock is held.
func (w *WriteClaim) Downgrade(ctx context.Context) (*Claim, error) {
	defer w.giveUp()
	// Once the write lock is lost, the read lock would be a new one, behind other writers.
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.Context(), cancel)()
	reading, err := w.client.hold(asking, w.request, nil, sharedClaim)
	if w.State() == Lost || w.State() == Released {
		err = context.Cause(w.Context())
	} else if err == nil {
		err = w.Release(ctx)
	}
	if err != nil {
		if reading != nil {
			reading.giveUp()
		}
		return nil, err
	}
	return reading, nil
}
