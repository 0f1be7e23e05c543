package latchd

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// Subscriber is one subscriber of a config, with what it was last sent.
type Subscriber struct {
	ID     string
	Labels map[string]string
	// Its IP address.
	Address string
	// It is 0 while the name has no value.
	Revision int32
	Gray     bool
}

// MemberSubscribers has the subscribers on one member, or why they are not known.
type MemberSubscribers struct {
	Subscribers []Subscriber
	Err         error
}

// Subscribers returns the subscribers on each member, by its id. Only its own member knows of each, so all
// are asked, each on a connection of its own.
func (c Config) Subscribers(ctx context.Context) (map[uint64]MemberSubscribers, error) {
	e := c.client.engine
	e.lock()
	addresses, isClosing := slices.Clone(e.members.addresses), e.isClosing
	e.unlock()
	if isClosing {
		return nil, clientClosed()
	}
	asking, cancel := context.WithTimeout(e.withLogins(ctx), e.connectTimeout)
	defer cancel()

	var mutex sync.Mutex
	var all sync.WaitGroup
	var failure error
	byMember := map[uint64]MemberSubscribers{}
	for _, address := range addresses {
		all.Go(func() {
			status, found := c.subscribersAt(asking, address)
			mutex.Lock()
			defer mutex.Unlock()
			if status == nil {
				failure = found.Err
				return
			}
			byMember[status.MemberId] = found
			for _, member := range status.Members {
				if _, isKnown := byMember[member.Id]; !isKnown {
					silence := connectionLost("%s did not answer", member.ClientAddress)
					byMember[member.Id] = MemberSubscribers{Err: silence}
				}
			}
		})
	}
	all.Wait()
	if ctx.Err() != nil {
		return nil, cancelled(ctx)
	} else if len(byMember) == 0 {
		return nil, failure
	}
	return byMember, nil
}

// subscribersAt returns no status if the member cannot be asked.
func (c Config) subscribersAt(ctx context.Context, address string) (*pb.StatusResponse, MemberSubscribers) {
	var found MemberSubscribers
	connection, err := c.client.engine.dial(address)
	if err != nil {
		return nil, MemberSubscribers{Err: connectionLost("%v", err)}
	}
	defer connection.Close()
	ask := func(request, response proto.Message) bool {
		var trailers metadata.MD
		method := "/latchd.v1." + methodName(request)
		err := connection.Invoke(ctx, method, request, response, grpc.Trailer(&trailers))
		if err != nil {
			found = MemberSubscribers{Err: fromStatus(err, trailers)}
		}
		return err == nil
	}
	status, page := &pb.StatusResponse{}, &pb.SubscribersResponse{}
	if !ask(&pb.StatusRequest{}, status) {
		return nil, found
	}
	for ask(&pb.SubscribersRequest{Name: c.name, After: page.Next}, page) {
		for _, s := range page.Subscribers {
			subscriber := Subscriber{s.Id, s.Labels, s.Address, s.Revision, s.Gray}
			found.Subscribers = append(found.Subscribers, subscriber)
		}
		if page.Next == 0 {
			break
		}
	}
	return status, found
}
