package latchd

import (
	"context"
	"time"

	pb "latchd/latchdv1"
)

// How much longer than a wait its answer may take, since a member that is down is waited for too.
const waitMargin = 10 * time.Second

// Subscriber is one subscriber of a config, with what it was last sent and what it answered.
type Subscriber struct {
	ID     string
	Labels map[string]string
	// Its IP address.
	Address string
	// It is 0 while the name has no value.
	Revision int32
	Gray     bool
	// It has acknowledged that revision.
	Applied bool
	// Why it rejected that revision. It is empty unless it did.
	Rejection string
	// The revision that it last acknowledged, or 0.
	LastApplied int32
	// The id of the member that it is on.
	Member uint64
	// Its connection has broken, and it still counts as live.
	Disconnected bool
}

// MemberSubscribers has the subscribers on one member, or why they are not known.
type MemberSubscribers struct {
	Subscribers []Subscriber
	Err         error
}

// Rollout says how far a revision has come.
type Rollout struct {
	// Every member answered, and every live subscriber has applied the revision.
	Complete bool
	// How many subscribers have applied it, and how many have not.
	Applied, Remaining uint32
	// Those that have not, up to 1,000.
	Subscribers []Subscriber
	// The ids of the members that did not answer for their subscribers.
	Unanswered []uint64
}

func toSubscriber(s *pb.Subscriber) Subscriber {
	return Subscriber{
		s.Id, s.Labels, s.Address, s.Revision, s.Gray,
		s.Applied, s.Rejection, s.LastApplied, s.Member, s.Disconnected,
	}
}

// Subscribers returns the subscribers on each member, by its id.
func (c Config) Subscribers(ctx context.Context) (map[uint64]MemberSubscribers, error) {
	members := map[uint64]MemberSubscribers{}
	add := func(page *pb.SubscribersResponse) uint64 {
		for _, id := range page.Answered {
			if _, isKnown := members[id]; !isKnown {
				members[id] = MemberSubscribers{}
			}
		}
		for _, id := range page.Unanswered {
			members[id] = MemberSubscribers{Err: connectionLost("it did not answer")}
		}
		for _, s := range page.Subscribers {
			if found := members[s.Member]; found.Err == nil {
				members[s.Member] = MemberSubscribers{Subscribers: append(found.Subscribers, toSubscriber(s))}
			}
		}
		return page.Next
	}
	for request := (&pb.SubscribersRequest{Name: c.name}); ; {
		next, err := c.client.read(ctx, request, nil, add)
		if err != nil {
			return nil, err
		}
		if request.After = next; next == 0 {
			return members, nil
		}
	}
}

// WaitApplied waits until every live subscriber has answered for the revision, or for this long.
func (c Config) WaitApplied(ctx context.Context, revision int32, wait time.Duration) (Rollout, error) {
	return c.wait(ctx, &pb.WaitAppliedRequest{Name: c.name, Revision: &revision}, wait)
}

// WaitGrayApplied does the same for the gray release and its audience.
func (c Config) WaitGrayApplied(ctx context.Context, wait time.Duration) (Rollout, error) {
	return c.wait(ctx, &pb.WaitAppliedRequest{Name: c.name, Gray: true}, wait)
}

func (c Config) wait(ctx context.Context, ask *pb.WaitAppliedRequest, wait time.Duration) (Rollout, error) {
	wait = min(wait, maxWait)
	ask.WaitMs = milliseconds(wait)
	waiting, cancel := context.WithTimeout(ctx, max(wait, 0)+waitMargin)
	defer cancel()
	feed, r, err := c.client.engine.begin[pb.Rollout](waiting, ask)
	if err != nil {
		if waiting.Err() != nil && ctx.Err() == nil {
			const why = "no member said in time which subscribers have applied the revision"
			err = newError(ErrUnavailable, NotApplied, why)
		}
		return Rollout{}, err
	}
	feed.close()
	return Rollout{r.Complete, r.Applied, r.Remaining, each(r.Subscribers, toSubscriber), r.Unanswered}, nil
}
