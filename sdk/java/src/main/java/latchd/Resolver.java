package latchd;

import io.grpc.ChannelCredentials;
import io.grpc.EquivalentAddressGroup;
import io.grpc.Grpc;
import io.grpc.ManagedChannelBuilder;
import io.grpc.NameResolver;
import io.grpc.NameResolverProvider;
import io.grpc.NameResolverRegistry;
import io.grpc.Status;
import io.grpc.StatusOr;
import java.net.InetSocketAddress;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import latchd.engine.Address;
import latchd.engine.Background;

/** Tells a gRPC channel the addresses of a service's instances. */
final class Resolver extends NameResolver {
    private static final String SCHEME = "latchd";

    private final Service service;
    private final String authority;
    private final ServiceConfigParser configs;
    private final AtomicBoolean isFollowing = new AtomicBoolean();
    private final CompletableFuture<Void> shutdown = new CompletableFuture<>();
    private Listener2 listener;
    /** Null until the first update. Guarded by this. */
    private Collection<Instance> instances;

    private static final class Provider extends NameResolverProvider {
        private final Service service;
        private final String authority;

        Provider(Service service, String authority) {
            this.service = service;
            this.authority = authority;
        }

        @Override
        public NameResolver newNameResolver(URI target, Args arguments) {
            return new Resolver(service, authority, arguments.getServiceConfigParser());
        }

        @Override
        public String getDefaultScheme() {
            return SCHEME;
        }

        @Override
        protected boolean isAvailable() {
            return true;
        }

        @Override
        protected int priority() {
            return 5;
        }
    }

    private Resolver(Service service, String authority, ServiceConfigParser configs) {
        this.configs = configs;
        this.service = service;
        this.authority = authority;
    }

    static ManagedChannelBuilder<?> channelBuilder(
            Service service, String name, ChannelCredentials credentials) {
        String authority = name.replaceAll("[^A-Za-z0-9.-]", "-");
        var registry = new NameResolverRegistry();
        registry.register(new Provider(service, authority));
        return Grpc.newChannelBuilder(SCHEME + ":///" + authority, credentials, registry)
                .defaultLoadBalancingPolicy("round_robin")
                // An idle channel forgets its addresses, and could not learn them again in an outage.
                .idleTimeout(Long.MAX_VALUE, TimeUnit.DAYS);
    }

    @Override
    public String getServiceAuthority() {
        return authority;
    }

    @Override
    public void start(Listener2 channel) {
        listener = channel;
        refresh();
    }

    /** gRPC calls this after a failure. A host's name may have a new address by then. */
    @Override
    public void refresh() {
        Background.EXECUTOR.execute(isFollowing.compareAndSet(false, true) ? this::follow : this::publish);
    }

    @Override
    public void shutdown() {
        shutdown.complete(null);
    }

    private void follow() {
        try (var updates = service.watch()) {
            shutdown.thenRun(updates::close);
            for (Roster<Instance> roster : updates) {
                synchronized (this) {
                    instances = roster.all().values();
                    publish();
                }
            }
        } catch (RuntimeException | Error error) {
            isFollowing.set(false);
            listener.onError(Status.UNAVAILABLE.withDescription(error.getMessage()).withCause(error));
        }
    }

    private synchronized void publish() {
        if (instances == null) {
            return;
        }
        List<EquivalentAddressGroup> serving = new ArrayList<>();
        for (Instance instance : instances) {
            boolean serves = !instance.draining() && instance.unhealthy().isEmpty();
            var socket = Address.parse(instance.address())
                    .filter(_ -> serves)
                    .map(address -> new InetSocketAddress(address.host(), address.port()));
            if (socket.isPresent() && !socket.get().isUnresolved()) {
                serving.add(new EquivalentAddressGroup(socket.get()));
            } else if (serves) {
                Background.warn("passing over the instance at " + instance.address() + ": no such host");
            }
        }
        var result = ResolutionResult.newBuilder().setAddressesOrError(StatusOr.fromValue(serving));
        if (serving.isEmpty()) {
            // round_robin answers an empty list by keeping its last one. pick_first lets go.
            result.setServiceConfig(configs.parseServiceConfig(Map.of("loadBalancingPolicy", "pick_first")));
        }
        listener.onResult(result.build());
    }
}
