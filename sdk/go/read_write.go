package latchd

import (
	"context"

	pb "latchd/latchdv1"
)

// WriteClaim is a write lock that was granted.
type WriteClaim struct{ *Claim }

func writeClaim(path string) func(*Hold, *pb.Grant) *WriteClaim {
	return func(hold *Hold, grant *pb.Grant) *WriteClaim {
		return &WriteClaim{exclusiveClaim(path)(hold, grant)}
	}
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
	return c.hold(ctx, &pb.AcquireReadWriteRequest{Path: path}, options, writeClaim(path))
}

// TryWriteLock takes the write lock if it is free, and else returns nil with no error.
func (c *Client) TryWriteLock(ctx context.Context, path string, options ...Option) (*WriteClaim, error) {
	return nilIfTaken(c.WriteLock(ctx, path, onlyTry(options)...))
}

// Downgrade turns the write lock into a read lock with the same token. No writer gets in between.
// After an error, neither lock is held.
func (w *WriteClaim) Downgrade(ctx context.Context) (*Claim, error) {
	reading, err := w.exchange(ctx, &pb.DowngradeRequest{Hold: w.call.id})
	if err != nil {
		return nil, err
	}
	if err := awaitRelease(ctx, reading.settled); err != nil {
		reading.giveUp()
		return nil, err
	}
	return reading.result(context.Background(), sharedClaim)
}
