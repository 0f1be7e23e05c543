package latchd

import (
	"context"
	"time"

	pb "latchd/latchdv1"
)

// Claimant is one place in the wait queue of a lock or a leadership.
type Claimant struct {
	Node    string
	Session uint64
	Token   uint64
	// When it joined the wait queue.
	Since time.Time
	// A lock's label or a candidate's id.
	Label string
	// The IP address that its session last connected from.
	Address string
	// It is a reader.
	Shared bool
	// It has been asked to let go.
	Asked bool
	// Its session has expired, and its delay is running.
	Expired bool
}

// LockState says who holds a lock of any kind, and who waits.
type LockState struct {
	Path string
	// FREE, MUTEX, READ_WRITE, SEMAPHORE or LATCH.
	Kind string
	// A semaphore's size, or 0 if only Curator has used it.
	Size uint32
	// The first of each, in order. A semaphore has a holder for each permit.
	Holders, Waiters         []Claimant
	HolderCount, WaiterCount int
}

func toClaimant(c *pb.Claimant) Claimant {
	return Claimant{
		Node: c.Node, Session: c.Session, Token: c.Token, Since: time.UnixMilli(c.SinceMs),
		Label: c.Label, Address: c.Address, Shared: c.Shared, Asked: c.Asked, Expired: c.Expired,
	}
}

func toLockState(s *pb.LockState) LockState {
	return LockState{
		Path: s.Path, Kind: s.Kind.String(), Size: s.Size,
		Holders: each(s.Holders, toClaimant), HolderCount: int(s.HolderCount),
		Waiters: each(s.Waiters, toClaimant), WaiterCount: int(s.WaiterCount),
	}
}

// Inspect returns the first 10,000 holders and waiters of the lock or latch at path.
func (c *Client) Inspect(ctx context.Context, path string) (LockState, error) {
	return c.read(ctx, &pb.InspectLockRequest{Path: path}, nil, toLockState)
}

// Locks returns the locks and latches in use at or below a path, each with its first ten claimants.
func (c *Client) Locks(ctx context.Context, under string) ([]LockState, error) {
	request := &pb.ListLocksRequest{Under: under}
	return c.allPages(ctx, request, nil, func(r *pb.ListLocksResponse) []LockState {
		return each(r.Locks, toLockState)
	})
}

// AskToRelease asks the holders to let go, which they hear through [Hold.Asked], and returns their claims'
// nodes. If the path is itself a claim's node, only that one is asked.
func (c *Client) AskToRelease(ctx context.Context, path string) ([]string, error) {
	return c.write(ctx, &pb.AskRequest{Path: path}, nil, (*pb.Claims).GetNodes)
}

// ForceRelease takes the holders' claims away, though they may still be at work. It is an admin call.
func (c *Client) ForceRelease(ctx context.Context, path string) ([]string, error) {
	return c.write(ctx, &pb.ForceReleaseRequest{Path: path}, nil, (*pb.Claims).GetNodes)
}
