package latchd

import (
	"context"
	"iter"
	"maps"

	pb "latchd/latchdv1"
)

// zoneKey is the key of the metadata that names an instance's zone.
const zoneKey = "zone"

// Service is the set of a service's instances.
type Service struct {
	client           *Client
	name             string
	matching         map[string]string
	zone             string
	includeUnhealthy bool
}

// Instance is one server of a service.
type Instance struct {
	// It is unique within the service. When it is empty, the address is the id.
	ID string
	// As host:port.
	Address  string
	Metadata map[string]string
	// Its share of the load. 0 means 1.
	Weight uint32
	// It should get no new work. An update leaves this as it is.
	Draining bool
	// Why its check fails, or empty. See [Service.IncludeUnhealthy]. An update leaves this as it is.
	Unhealthy string
	// Set by [Service.Instances]: the picks that it carries, plus the load that it last reported.
	Load uint32
	// Set by the server: it belongs to no session.
	Persistent bool
}

func toInstance(i *pb.Instance) Instance {
	return Instance{
		ID: i.GetId(), Address: i.GetAddress(), Metadata: i.GetMetadata(), Weight: i.GetWeight(),
		Draining: i.GetDraining(), Load: i.GetLoad(), Persistent: i.GetPersistent(),
		Unhealthy: i.GetUnhealthy(),
	}
}

// toWire puts the instance in the service's zone, unless it names one of its own.
func (s Service) toWire(i Instance) *pb.Instance {
	metadata := maps.Clone(i.Metadata)
	if _, hasZone := metadata[zoneKey]; s.zone != "" && !hasZone {
		metadata = withEntry(metadata, zoneKey, s.zone)
	}
	return &pb.Instance{
		Id: i.ID, Address: i.Address, Metadata: metadata,
		Weight: i.Weight, Draining: i.Draining, Unhealthy: i.Unhealthy,
	}
}

// Service returns the service called name.
func (c *Client) Service(name string) Service { return Service{client: c, name: name} }

// ServiceNames returns the names of all services.
func (c *Client) ServiceNames(ctx context.Context) ([]string, error) {
	return c.allPages(ctx, &pb.ListServicesRequest{}, nil, (*pb.ListServicesResponse).GetServices)
}

// Matching returns a copy that lists, watches and picks only instances that also have this metadata.
func (s Service) Matching(key, value string) Service {
	s.matching = withEntry(s.matching, key, value)
	return s
}

// Zone returns a copy for a program in that zone. What it registers is in the zone. Its lists, watches,
// picks and channels give the zone's instances while one of them is healthy and does not drain, and
// otherwise those of all zones.
func (s Service) Zone(zone string) Service {
	s.zone = zone
	return s
}

// IncludeUnhealthy returns a copy that lists and watches unhealthy instances too, each with its reason.
func (s Service) IncludeUnhealthy() Service {
	s.includeUnhealthy = true
	return s
}

// Register registers an instance, in place of any with the same id. It takes [WithACL].
func (s Service) Register(ctx context.Context, instance Instance, options ...Option) (*Registration, error) {
	request := &pb.RegisterRequest{Service: s.name, Instance: s.toWire(instance)}
	kept, registered, err := s.client.engine.keep[pb.Registration](ctx, request, options, nil)
	if err != nil {
		return nil, err
	}
	return &Registration{kept, s, registered.Id}, nil
}

// RegisterPersistent registers an instance that stays until it is deregistered, and returns its id.
// It takes [WithACL].
func (s Service) RegisterPersistent(
	ctx context.Context, instance Instance, options ...Option,
) (string, error) {
	request := &pb.RegisterPersistentRequest{Service: s.name, Instance: s.toWire(instance)}
	return s.client.write(ctx, request, options, (*pb.Registration).GetId)
}

// Update replaces the address, metadata and weight of the instance with the same id.
func (s Service) Update(ctx context.Context, instance Instance) error {
	return s.client.do(ctx, &pb.UpdateInstanceRequest{Service: s.name, Instance: s.toWire(instance)})
}

// Drain stops new work for an instance. It stays listed, and its picks run on. Whatever registers under
// its id is drained too, until this is undone, the instance is deregistered, or it has been away for a day.
func (s Service) Drain(ctx context.Context, id string) error {
	return s.client.do(ctx, &pb.DrainRequest{Service: s.name, Id: id, Scope: pb.DrainRequest_SCOPE_ID})
}

// Undrain gives an instance that drains work again.
func (s Service) Undrain(ctx context.Context, id string) error {
	return s.client.do(ctx, &pb.DrainRequest{Service: s.name, Id: id, Undo: true})
}

// Deregister removes an instance, whoever registered it.
func (s Service) Deregister(ctx context.Context, id string) error {
	return s.client.do(ctx, &pb.DeregisterRequest{Service: s.name, Id: id})
}

// Instances returns the healthy instances in order of id, each with its present load. It takes [Local].
func (s Service) Instances(ctx context.Context, options ...Option) ([]Instance, error) {
	request := &pb.ListInstancesRequest{
		Service: s.name, Matching: s.matching, Zone: s.zone, IncludeUnhealthy: s.includeUnhealthy,
	}
	all, err := s.client.allPages(ctx, request, options, (*pb.ListInstancesResponse).GetInstances)
	return each(all, toInstance), err
}

// Watch gives the present instances, and then each change.
func (s Service) Watch(ctx context.Context) iter.Seq2[Roster[Instance], error] {
	request := &pb.WatchServiceRequest{
		Service: s.name, Matching: s.matching, Zone: s.zone, IncludeUnhealthy: s.includeUnhealthy,
	}
	return s.client.subscribe(ctx, request, nil, followRoster[*pb.WatchServiceResponse](toInstance))
}

// Registration is an instance that is registered again after each expired session. Releasing it
// deregisters the instance.
type Registration struct {
	*kept
	service Service
	id      string
}

// ID returns the instance's id within its service.
func (r *Registration) ID() string { return r.id }

// Update replaces the instance's address, metadata and weight, now and in later sessions.
func (r *Registration) Update(ctx context.Context, instance Instance) error {
	instance.ID, instance.Metadata = r.id, maps.Clone(instance.Metadata)
	write := &pb.UpdateInstanceRequest{Service: r.service.name, Instance: r.service.toWire(instance)}
	return r.update(ctx, r.service.client, write, func(request *pb.RegisterRequest) {
		next := r.service.toWire(instance)
		next.Draining, next.Unhealthy = request.Instance.Draining, request.Instance.Unhealthy
		request.Instance = next
	})
}

// Drain stops new work for the instance, now and in later sessions, as before a shutdown. The drain
// ends with this registration.
func (r *Registration) Drain(ctx context.Context) error {
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	// Even if the write fails, as it does between sessions, the instance must not come back for new work.
	r.mutex.Lock()
	r.request.(*pb.RegisterRequest).Instance.Draining = true
	r.mutex.Unlock()
	write := &pb.DrainRequest{Service: r.service.name, Id: r.id, Scope: pb.DrainRequest_SCOPE_REGISTRATION}
	return r.service.client.do(ctx, write)
}

// ReportLoad is [Service.ReportLoad] for this instance.
func (r *Registration) ReportLoad(ctx context.Context, load uint32) error {
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	return r.service.ReportLoad(ctx, r.id, load)
}
