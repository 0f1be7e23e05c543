package latchd

import (
	"context"
	"log/slog"
	"maps"
	"net/url"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/resolver"
)

// ServiceCache has a service's instances, kept up to date in the background until it is closed. Through an
// outage it has the last good list.
type ServiceCache struct {
	cache
	instances map[string]Instance
}

// Cache returns once the cache has the present instances.
func (s Service) Cache(ctx context.Context) (*ServiceCache, error) {
	c := &ServiceCache{}
	apply := func(roster Roster[Instance]) { c.instances = roster.All }
	if err := c.follow(ctx, s.client.engine, s.Watch, apply); err != nil {
		return nil, err
	}
	return c, nil
}

// Instances returns the instances by id, and never waits. Callers share the map: do not change it.
func (c *ServiceCache) Instances() map[string]Instance {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.instances
}

const resolverScheme = "latchd"

// Channel returns a gRPC connection that spreads calls over the healthy instances that do not drain. While
// there are none, calls wait. It is plain HTTP/2 unless an option gives credentials; certificates must then
// have the service's name, or that of [grpc.WithAuthority].
func (s Service) Channel(options ...grpc.DialOption) (*grpc.ClientConn, error) {
	const config = `{
		"loadBalancingConfig": [{"round_robin": {}}],
		"methodConfig": [{"name": [{}], "waitForReady": true}]
	}`
	return grpc.NewClient(resolverScheme+":///"+url.PathEscape(s.name), append([]grpc.DialOption{
		grpc.WithResolvers(serviceResolver{s}),
		grpc.WithDefaultServiceConfig(config),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
	}, options...)...)
}

type serviceResolver struct{ service Service }

func (serviceResolver) Scheme() string { return resolverScheme }

func (r serviceResolver) Build(
	_ resolver.Target, channel resolver.ClientConn, _ resolver.BuildOptions,
) (resolver.Resolver, error) {
	ctx, cancel := context.WithCancel(context.Background())
	e := r.service.client.engine
	// Close does not wait for it, since the channel may call a balancer of the user's.
	go func() {
		for roster, err := range r.service.Watch(ctx) {
			if err == nil {
				// An error says only that the list is empty, and the watch will tell of the next.
				_ = channel.UpdateState(servingAddresses(roster))
			} else if ctx.Err() == nil {
				channel.ReportError(err)
				if reasonOf(err) != ErrClosed {
					e.log.add(slog.LevelWarn, "a service's list is no longer kept up to date", "error", err)
				}
			}
		}
	}()
	return resolution(cancel), nil
}

func servingAddresses(roster Roster[Instance]) (state resolver.State) {
	serving := map[string]bool{}
	for _, instance := range roster.All {
		if !instance.Draining && instance.Unhealthy == "" {
			serving[instance.Address] = true
		}
	}
	state.Endpoints = each(slices.Sorted(maps.Keys(serving)), func(address string) resolver.Endpoint {
		return resolver.Endpoint{Addresses: []resolver.Address{{Addr: address}}}
	})
	return state
}

// resolution ends the watch of one channel.
type resolution context.CancelFunc

func (resolution) ResolveNow(resolver.ResolveNowOptions) {}

func (stop resolution) Close() { stop() }
