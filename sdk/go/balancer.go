package latchd

import (
	"context"

	pb "latchd/latchdv1"
)

// Pick is an instance, and one unit of load on it. Releasing it takes the load off.
type Pick struct {
	*Hold
	Instance
}

// Pick picks the instance with the least load for its weight, counted over all callers. It fails with
// [ErrNoInstance] if there is none.
func (s Service) Pick(ctx context.Context) (*Pick, error) {
	request := &pb.PickRequest{Service: s.name, Matching: s.matching, Zone: s.zone}
	return s.client.hold(ctx, request, nil, func(hold *Hold, picked *pb.Picked) *Pick {
		return &Pick{hold, toInstance(picked.Instance)}
	})
}

// ReportLoad tells of load that an instance has beside its picks, in the unit of one pick. It counts until
// the next report.
func (s Service) ReportLoad(ctx context.Context, id string, load uint32) error {
	return s.client.do(ctx, &pb.ReportLoadRequest{Service: s.name, Id: id, Load: load})
}
