package latchd

import (
	"context"
	"time"

	pb "latchd/latchdv1"
)

// Stat is a znode's metadata, as in ZooKeeper.
type Stat struct {
	// The writes that created the node, last changed its data, and last added or removed a child.
	Czxid, Mzxid, Pzxid uint64
	Ctime, Mtime        time.Time
	// How often the data, the children and the ACL have changed.
	Version, Cversion, Aversion int32
	// The session that owns an ephemeral node, else 0.
	EphemeralOwner          uint64
	DataLength, NumChildren int
}

// Node is a znode as it was read.
type Node struct {
	// Nil is ZooKeeper's null, which differs from empty.
	Data []byte
	Stat Stat
}

// Written is a znode after a write.
type Written struct {
	// The path of a node that was created, with the suffix if it is sequential.
	Path string
	Stat Stat
}

// Listing is one page of a node's children.
type Listing struct {
	// In order, and relative to the node.
	Names []string
	// What to give to [After] for the next page. It is empty on the last.
	Next string
	Stat Stat
}

func toStat(s *pb.Stat) Stat {
	if s == nil {
		return Stat{}
	}
	return Stat{
		Czxid: s.Czxid, Mzxid: s.Mzxid, Pzxid: s.Pzxid,
		Ctime: time.UnixMilli(s.CtimeMs), Mtime: time.UnixMilli(s.MtimeMs),
		Version: s.Version, Cversion: s.Cversion, Aversion: s.Aversion,
		EphemeralOwner: s.EphemeralOwner, DataLength: int(s.DataLength), NumChildren: int(s.NumChildren),
	}
}

// Create creates a node. Nil data is ZooKeeper's null. It takes [Ephemeral], [Container], [TTL],
// [Sequential], [Parents], [Guarded], [WithACL] and [Fenced].
func (c *Client) Create(ctx context.Context, path string, data []byte, options ...Option) (Written, error) {
	return c.SendCreate(ctx, path, data, options...).Wait()
}

// Get reads a node. It takes [Local].
func (c *Client) Get(ctx context.Context, path string, options ...Option) (Node, error) {
	return c.SendGet(ctx, path, options...).Wait()
}

// Set replaces a node's data. It takes [Version] and [Fenced].
func (c *Client) Set(ctx context.Context, path string, data []byte, options ...Option) (Stat, error) {
	return c.SendSet(ctx, path, data, options...).Wait()
}

// Delete deletes a node. It takes [Version], [Fenced] and [Recursive], which is all or nothing.
func (c *Client) Delete(ctx context.Context, path string, options ...Option) error {
	_, err := c.SendDelete(ctx, path, options...).Wait()
	return err
}

// SendCreate is [Client.Create] without the wait. Requests apply in the order sent, and many in flight at
// once are far faster than one at a time.
func (c *Client) SendCreate(
	ctx context.Context, path string, data []byte, options ...Option,
) *Pending[Written] {
	request := &pb.CreateRequest{Path: path, Data: data}
	return c.send(ctx, writeCall, request, options, func(r *pb.CreateResponse) Written {
		return Written{r.Path, toStat(r.Stat)}
	})
}

// SendGet is [Client.Get] without the wait.
func (c *Client) SendGet(ctx context.Context, path string, options ...Option) *Pending[Node] {
	return c.send(ctx, readCall, &pb.GetRequest{Path: path}, options, func(r *pb.GetResponse) Node {
		return Node{r.Data, toStat(r.Stat)}
	})
}

// SendSet is [Client.Set] without the wait.
func (c *Client) SendSet(ctx context.Context, path string, data []byte, options ...Option) *Pending[Stat] {
	request := &pb.SetRequest{Path: path, Data: data}
	return c.send(ctx, writeCall, request, options, func(r *pb.SetResponse) Stat { return toStat(r.Stat) })
}

// SendDelete is [Client.Delete] without the wait.
func (c *Client) SendDelete(ctx context.Context, path string, options ...Option) *Pending[struct{}] {
	return c.send(ctx, writeCall, &pb.DeleteRequest{Path: path}, options, nothing)
}

// Exists reads a node's metadata, which is nil if there is no such node. It takes [Local].
func (c *Client) Exists(ctx context.Context, path string, options ...Option) (*Stat, error) {
	return c.SendExists(ctx, path, options...).Wait()
}

// SendExists is [Client.Exists] without the wait.
func (c *Client) SendExists(ctx context.Context, path string, options ...Option) *Pending[*Stat] {
	return c.send(ctx, readCall, &pb.ExistsRequest{Path: path}, options, func(r *pb.ExistsResponse) *Stat {
		return optional(r.Stat, toStat)
	})
}

// List reads one page of a node's children. It takes [Recursive], [Limit], [After] and [Local].
func (c *Client) List(ctx context.Context, path string, options ...Option) (Listing, error) {
	return c.SendList(ctx, path, options...).Wait()
}

// SendList is [Client.List] without the wait.
func (c *Client) SendList(ctx context.Context, path string, options ...Option) *Pending[Listing] {
	return c.send(ctx, readCall, &pb.ListRequest{Path: path}, options, func(r *pb.ListResponse) Listing {
		return Listing{r.Names, r.Next, toStat(r.Stat)}
	})
}

// Children returns the names of all of a node's children, in order. It takes [Recursive] and [Local].
func (c *Client) Children(ctx context.Context, path string, options ...Option) ([]string, error) {
	return c.allPages(ctx, &pb.ListRequest{Path: path}, options, (*pb.ListResponse).GetNames)
}

// DeleteInParts deletes a node and everything below. If that is too much for one write it goes in parts,
// so others can see it half done, and an error can leave it so.
func (c *Client) DeleteInParts(ctx context.Context, path string) error {
	return c.do(ctx, &pb.DeleteRequest{Path: path, Recursive: true, InParts: true})
}

// GetACL reads a node's ACL and metadata. It takes [Local].
func (c *Client) GetACL(ctx context.Context, path string, options ...Option) (ACL, Stat, error) {
	r, err := c.read(ctx, &pb.GetAclRequest{Path: path}, options, same[*pb.GetAclResponse])
	return each(r.GetAcl(), toACLEntry), toStat(r.GetStat()), err
}

// SetACL replaces a node's ACL. It takes [Version] and [Fenced].
func (c *Client) SetACL(ctx context.Context, path string, acl ACL, options ...Option) (Stat, error) {
	return c.SendSetACL(ctx, path, acl, options...).Wait()
}

// SendSetACL is [Client.SetACL] without the wait.
func (c *Client) SendSetACL(ctx context.Context, path string, acl ACL, options ...Option) *Pending[Stat] {
	request := &pb.SetAclRequest{Path: path, Acl: acl.toWire()}
	return c.send(ctx, writeCall, request, options, func(r *pb.SetAclResponse) Stat { return toStat(r.Stat) })
}

// Sync waits until the member has every write acknowledged so far, and returns its zxid.
func (c *Client) Sync(ctx context.Context) (uint64, error) {
	return c.read(ctx, &pb.SyncRequest{}, nil, (*pb.SyncResponse).GetZxid)
}
