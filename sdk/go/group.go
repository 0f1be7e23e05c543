package latchd

import (
	"bytes"
	"context"
	"iter"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// Group is a set of members, each with an id and a status.
type Group struct {
	client *Client
	path   string
}

// GroupMember is a member of a group.
type GroupMember struct {
	ID     string
	Status []byte
	// When it joined.
	Since time.Time
}

func toGroupMember(m *pb.GroupMember) GroupMember {
	return GroupMember{m.Id, m.Status, time.UnixMilli(m.SinceMs)}
}

// Group returns the group at path.
func (c *Client) Group(path string) Group { return Group{c, path} }

// Join joins, in place of any member with the same id. It takes [WithACL].
func (g Group) Join(ctx context.Context, id string, status []byte, options ...Option) (*Membership, error) {
	return g.join(ctx, id, status, options, nil)
}

func (g Group) join(
	ctx context.Context, id string, status []byte, options []Option, persistent func(proto.Message),
) (*Membership, error) {
	request := &pb.JoinRequest{Path: g.path, Id: id, Status: status}
	kept, _, err := g.client.engine.keep[pb.Joined](ctx, request, options, persistent)
	if err != nil {
		return nil, err
	}
	return &Membership{kept, g, id}, nil
}

// Update replaces a member's status, whoever joined as it.
func (g Group) Update(ctx context.Context, id string, status []byte) error {
	return g.client.do(ctx, &pb.UpdateStatusRequest{Path: g.path, Id: id, Status: status})
}

// Members returns all members, in order of id.
func (g Group) Members(ctx context.Context) ([]GroupMember, error) {
	request := &pb.ListGroupRequest{Path: g.path}
	all, err := g.client.allPages(ctx, request, nil, (*pb.ListGroupResponse).GetMembers)
	return each(all, toGroupMember), err
}

// Watch gives the present members, and then each join, change and departure.
func (g Group) Watch(ctx context.Context) iter.Seq2[Roster[GroupMember], error] {
	follow := followRoster[*pb.WatchGroupResponse](toGroupMember)
	return g.client.subscribe(ctx, &pb.WatchGroupRequest{Path: g.path}, nil, follow)
}

// Membership is a place in a group, which is taken again after each expired session. Releasing it leaves.
type Membership struct {
	*kept
	group Group
	id    string
}

// Update replaces the status, now and in later sessions.
func (m *Membership) Update(ctx context.Context, status []byte) error {
	write := &pb.UpdateStatusRequest{Path: m.group.path, Id: m.id, Status: bytes.Clone(status)}
	return m.update(ctx, m.group.client, write, func(join *pb.JoinRequest) { join.Status = write.Status })
}

// KeptNode is an ephemeral node that is made again whenever it is gone.
type KeptNode struct{ member *Membership }

// KeepNode creates an ephemeral node, in place of any that is there, and keeps it present: across expired
// sessions, and if someone deletes it. If another takes its place, it waits for that one to go. It takes
// [WithACL].
func (c *Client) KeepNode(
	ctx context.Context, path string, data []byte, options ...Option,
) (*KeptNode, error) {
	parent, name, _ := strings.CutLast(path, "/")
	if !strings.HasPrefix(path, "/") {
		return nil, newError(ErrBadPath, Rejected, "%q does not start with /", path)
	} else if parent == "" {
		parent = "/"
	}
	whenAbsent := func(request proto.Message) { request.(*pb.JoinRequest).WhenAbsent = true }
	member, err := c.Group(parent).join(ctx, name, data, options, whenAbsent)
	if err != nil {
		return nil, err
	}
	return &KeptNode{member}, nil
}

// Set replaces the data, now and whenever the node is made again.
func (n *KeptNode) Set(ctx context.Context, data []byte) error { return n.member.Update(ctx, data) }

// Release deletes the node for good, and waits for the server to confirm.
func (n *KeptNode) Release(ctx context.Context) error {
	if err := n.member.Release(ctx); reasonOf(err) != ErrLost {
		return err
	}
	return nil
}
