package latchd

import (
	"context"
	"slices"

	pb "latchd/latchdv1"
)

// Fence is a path and a token. A write that carries one, through [Fenced], applies only while it holds.
type Fence struct {
	Path  string
	Token uint64
}

func (f Fence) toWire() *pb.Fence { return &pb.Fence{Path: f.Path, Token: f.Token} }

// Claim is a lock, a leadership or permits that were granted.
type Claim struct {
	*Hold
	fence Fence
	node  string
}

// Token returns the fencing token, which is higher than that of every earlier exclusive grant on the path.
// Give it to the resource that you protect, and have that refuse any lower one from then on.
func (c *Claim) Token() uint64 { return c.fence.Token }

// Fence returns what guards writes to latchd itself.
func (c *Claim) Fence() Fence { return c.fence }

// Node returns the znode that stands for the claim.
func (c *Claim) Node() string { return c.node }

func exclusiveClaim(path string) func(*Hold, *pb.Grant) *Claim {
	return func(hold *Hold, grant *pb.Grant) *Claim {
		return &Claim{hold, Fence{path, grant.Token}, grant.Node}
	}
}

// sharedClaim has a fence that names its own node, since others hold the path too.
func sharedClaim(hold *Hold, grant *pb.Grant) *Claim { return exclusiveClaim(grant.Node)(hold, grant) }

// Lock waits for the fair lock at path. It takes [Wait], [Owner], [Label], [Delay] and [WithACL].
// If ctx ends first, the request is withdrawn and leaves no claim.
func (c *Client) Lock(ctx context.Context, path string, options ...Option) (*Claim, error) {
	return c.hold(ctx, &pb.AcquireRequest{Path: path}, options, exclusiveClaim(path))
}

// TryLock takes the lock if it is free, and else returns nil with no error.
func (c *Client) TryLock(ctx context.Context, path string, options ...Option) (*Claim, error) {
	return nilIfTaken(c.Lock(ctx, path, onlyTry(options)...))
}

// MultiClaim is several locks that were granted together.
type MultiClaim struct {
	*Hold
	fences []Fence
}

// Fences returns each path with its token, in order of path.
func (m *MultiClaim) Fences() []Fence { return slices.Clone(m.fences) }

// MultiLock waits for the locks at all paths, with the options of [Client.Lock]. Callers cannot deadlock,
// whatever order they name them in.
func (c *Client) MultiLock(ctx context.Context, paths []string, options ...Option) (*MultiClaim, error) {
	return c.hold(ctx, &pb.AcquireAllRequest{Paths: paths}, options, multiClaim)
}

func multiClaim(hold *Hold, grant *pb.MultiGrant) *MultiClaim {
	return &MultiClaim{hold, each(grant.Locks, func(f *pb.Fence) Fence { return Fence{f.Path, f.Token} })}
}

// TryMultiLock takes the locks if all are free, and else returns nil with no error.
func (c *Client) TryMultiLock(ctx context.Context, paths []string, options ...Option) (*MultiClaim, error) {
	return nilIfTaken(c.MultiLock(ctx, paths, onlyTry(options)...))
}

// Semaphore waits for a permit of the fair semaphore at path, which has size of them. It takes [Permits],
// [Wait], [Label] and [WithACL].
func (c *Client) Semaphore(ctx context.Context, path string, size uint32, options ...Option) (*Claim, error) {
	return c.hold(ctx, &pb.AcquirePermitsRequest{Path: path, Size: size}, options, sharedClaim)
}

// TrySemaphore takes the permits if they are free, and else returns nil with no error.
func (c *Client) TrySemaphore(
	ctx context.Context, path string, size uint32, options ...Option,
) (*Claim, error) {
	return nilIfTaken(c.Semaphore(ctx, path, size, onlyTry(options)...))
}

// Mutex waits for a lock that nobody can re-enter: a semaphore of one.
func (c *Client) Mutex(ctx context.Context, path string, options ...Option) (*Claim, error) {
	return c.Semaphore(ctx, path, 1, options...)
}

// TryMutex takes the mutex if it is free, and else returns nil with no error.
func (c *Client) TryMutex(ctx context.Context, path string, options ...Option) (*Claim, error) {
	return c.TrySemaphore(ctx, path, 1, options...)
}

func onlyTry(options []Option) []Option { return append(slices.Clip(options), Wait(0)) }

func nilIfTaken[T any](held *T, err error) (*T, error) {
	if reasonOf(err) == ErrNotAcquired {
		return nil, nil
	}
	return held, err
}
