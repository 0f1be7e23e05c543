package latchd

import (
	"context"
	"iter"

	pb "latchd/latchdv1"
)

// Latch is an election. The candidate that came first leads.
type Latch struct {
	client *Client
	path   string
}

// Latch returns the election at path.
func (c *Client) Latch(path string) Latch { return Latch{c, path} }

// Campaign stands as id, and waits until elected. Releasing the claim resigns. It takes [Wait], [Delay]
// and [WithACL].
func (l Latch) Campaign(ctx context.Context, id string, options ...Option) (*Claim, error) {
	return l.client.hold(ctx, &pb.CampaignRequest{Path: l.path, Id: id}, options, exclusiveClaim(l.path))
}

// Stand is [Latch.Campaign] with a [Ticket].
func (l Latch) Stand(ctx context.Context, id string, options ...Option) (*Ticket[Claim], error) {
	return l.client.ticket(ctx, &pb.CampaignRequest{Path: l.path, Id: id}, options, exclusiveClaim(l.path))
}

// HandOver makes the candidate with that id the next leader, and asks the present one to resign, which
// that hears through [Hold.Asked].
func (l Latch) HandOver(ctx context.Context, to string) error {
	return l.client.do(ctx, &pb.HandOverRequest{Path: l.path, To: to})
}

// Leader returns the leader, or nil if there is no candidate. Its label is its id, and its token names
// its term.
func (l Latch) Leader(ctx context.Context) (*Claimant, error) {
	request := &pb.GetLeaderRequest{Path: l.path}
	return l.client.read(ctx, request, nil, func(r *pb.GetLeaderResponse) *Claimant {
		return optional(r.Leader, toClaimant)
	})
}

// Participants returns the first 10,000 candidates in order, the leader first.
func (l Latch) Participants(ctx context.Context) ([]Claimant, error) {
	request := &pb.GetLeaderRequest{Path: l.path}
	r, err := l.client.read(ctx, request, nil, (*pb.GetLeaderResponse).GetParticipants)
	return each(r, toClaimant), err
}

// Observe gives the present leader or nil, and then each change of leader.
func (l Latch) Observe(ctx context.Context) iter.Seq2[*Claimant, error] {
	leader := func(r *pb.ObserveResponse) *Claimant { return optional(r.Leader, toClaimant) }
	return l.client.subscribe(ctx, &pb.ObserveRequest{Path: l.path}, nil, whole(leader))
}

// LeadInTurns stands as id, and runs the loop's body whenever it leads. When the body ends, it resigns and
// stands again at the back. A term's context is cancelled when the leadership is lost or ctx ends.
//
// It shares a path with Curator's LeaderSelector. [Client.Latch] on that path tells who leads.
func (c *Client) LeadInTurns(ctx context.Context, path, id string) iter.Seq2[*Claim, error] {
	return func(yield func(*Claim, error) bool) {
		lead := func(term *Claim) bool {
			defer term.giveUp()
			defer context.AfterFunc(ctx, func() { term.cancel(cancelled(ctx)) })()
			return yield(term, nil)
		}
		for {
			switch term, err := c.Lock(ctx, path, Label(id)); {
			case err == nil:
				if !lead(term) {
					return
				}
			case isTransient(err), reasonOf(err) == ErrLost:
				sleep(ctx, retryPause)
			default:
				yield(nil, err)
				return
			}
		}
	}
}
