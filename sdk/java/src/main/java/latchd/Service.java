package latchd;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import latchd.Caller.Page;
import latchd.v1.BalancerOuterClass.PickRequest;
import latchd.v1.BalancerOuterClass.Picked;
import latchd.v1.BalancerOuterClass.ReportLoadRequest;
import latchd.v1.RegistryOuterClass;
import latchd.v1.RegistryOuterClass.DeregisterRequest;
import latchd.v1.RegistryOuterClass.DrainRequest;
import latchd.v1.RegistryOuterClass.DrainRequest.Scope;
import latchd.v1.RegistryOuterClass.ListInstancesRequest;
import latchd.v1.RegistryOuterClass.ListInstancesResponse;
import latchd.v1.RegistryOuterClass.ListServicesRequest;
import latchd.v1.RegistryOuterClass.ListServicesResponse;
import latchd.v1.RegistryOuterClass.RegisterPersistentRequest;
import latchd.v1.RegistryOuterClass.RegisterRequest;
import latchd.v1.RegistryOuterClass.UpdateInstanceRequest;
import latchd.v1.RegistryOuterClass.WatchServiceRequest;
import latchd.v1.RegistryOuterClass.WatchServiceResponse;

/** A service, by its name: where its instances are, and which to use next. */
public final class Service {
    /** The key of the metadata that names an instance's zone. */
    private static final String ZONE = "zone";
    private static final Decoder<String> ID =
            bytes -> RegistryOuterClass.Registration.parseFrom(bytes).getId();

    private final Caller caller;
    private final String name;
    private final Map<String, String> matching;
    private final String zone;
    private final boolean withUnhealthy;

    Service(Caller caller, String name, Map<String, String> matching, String zone, boolean withUnhealthy) {
        this.caller = caller;
        this.name = name;
        this.matching = matching;
        this.zone = zone;
        this.withUnhealthy = withUnhealthy;
    }

    static List<String> names(Caller caller) {
        var request = ListServicesRequest.newBuilder();
        return caller.readPages("Registry/ListServices", request::setAfter, bytes -> {
            var page = ListServicesResponse.parseFrom(bytes);
            return new Page<>(page.getServicesList(), page.getNext());
        });
    }

    /** A handle that lists, watches and picks only instances with this metadata, and all named before. */
    public Service matching(String key, String value) {
        Map<String, String> more = new HashMap<>(matching);
        more.put(key, value);
        return new Service(caller, name, Map.copyOf(more), zone, withUnhealthy);
    }

    /**
     * A handle for a program in that zone. What it registers is in the zone. Its lists, watches, picks and
     * channels give the zone's instances while one of them is healthy and does not drain, and otherwise those
     * of all zones.
     */
    public Service zone(String own) {
        return new Service(caller, name, matching, own, withUnhealthy);
    }

    /** A handle that lists and watches unhealthy instances too, each with its reason. */
    public Service includeUnhealthy() {
        return new Service(caller, name, matching, zone, true);
    }

    /** An instance that names a zone of its own stays there. */
    RegistryOuterClass.Instance.Builder toWire(Instance instance) {
        var wire = instance.toWire();
        return zone.isEmpty() || wire.containsMetadata(ZONE) ? wire : wire.putMetadata(ZONE, zone);
    }

    /**
     * Registers an instance until the result is closed, in place of any with its id. Its option is an ACL.
     */
    public Registration register(Instance instance, Option... options) {
        return register(toWire(instance), options);
    }

    /**
     * The same for an instance that gets traffic only while it passes its check. It does not wait for the
     * first pass.
     */
    public Registration register(Instance instance, Check check, Option... options) {
        Objects.requireNonNull(check);
        var registration = register(toWire(instance).setUnhealthy(Checker.UNCHECKED), options);
        Checker.start(check, registration.kept);
        return registration;
    }

    private Registration register(RegistryOuterClass.Instance.Builder instance, Option... options) {
        var request = RegisterRequest.newBuilder().setService(name).setInstance(instance);
        var granted = caller.hold("Registry/Register", request, call -> _ -> call, options).granted();
        request.getInstanceBuilder().setId(ID.decode(granted.grant()));
        return new Registration(caller, this, granted, request.build());
    }

    /** Registers a {@code host:port}, with that as its id and no check. */
    public Registration register(String address, Option... options) {
        return register(Instance.at(address), options);
    }

    /** Registers an instance that stays until it is deregistered, and gives its id. Its option is an ACL. */
    public String registerPersistent(Instance instance, Option... options) {
        var request = RegisterPersistentRequest.newBuilder().setService(name).setInstance(toWire(instance));
        return caller.write("Registry/RegisterPersistent", request, ID, options);
    }

    /** Replaces the address, metadata and weight of the instance with the same id. */
    public void update(Instance instance) {
        var request = UpdateInstanceRequest.newBuilder().setService(name).setInstance(toWire(instance));
        caller.write("Registry/Update", request, Decoder.NOTHING);
    }

    /**
     * Stops new work for an instance. It stays listed, and its picks run on. Whatever registers under its id
     * is drained too, until this is undone, the instance is deregistered, or it has been away for a day.
     */
    public void drain(String id) {
        drain(id, Scope.SCOPE_ID);
    }

    void drain(String id, Scope scope) {
        var request = DrainRequest.newBuilder().setService(name).setId(id).setScope(scope);
        caller.write("Registry/Drain", request, Decoder.NOTHING);
    }

    /** Gives an instance that drains work again. */
    public void undrain(String id) {
        var request = DrainRequest.newBuilder().setService(name).setId(id).setUndo(true);
        caller.write("Registry/Drain", request, Decoder.NOTHING);
    }

    /** Removes an instance, whoever registered it. */
    public void deregister(String id) {
        var request = DeregisterRequest.newBuilder().setService(name).setId(id);
        caller.write("Registry/Deregister", request, Decoder.NOTHING);
    }

    /** The healthy instances in order of id, each with its present load. */
    public List<Instance> instances() {
        var request = ListInstancesRequest.newBuilder().setService(name).putAllMatching(matching);
        request.setZone(zone).setIncludeUnhealthy(withUnhealthy);
        return caller.readPages("Registry/List", request::setAfter, bytes -> {
            var page = ListInstancesResponse.parseFrom(bytes);
            return new Page<>(page.getInstancesList().stream().map(Instance::of).toList(), page.getNext());
        });
    }

    /** The present instances, then each change. */
    public Subscription<Roster<Instance>> watch() {
        var fold = new Roster.Fold<>(Instance::id);
        var request = WatchServiceRequest.newBuilder().setService(name).putAllMatching(matching);
        request.setZone(zone).setIncludeUnhealthy(withUnhealthy);
        return caller.subscribe("Registry/Watch", request, bytes -> {
            var part = WatchServiceResponse.parseFrom(bytes);
            var present = part.getPresentList().stream().map(Instance::of).toList();
            return fold.take(part.getReset(), present, part.getGoneList(), part.getMore());
        });
    }

    /** Keeps the instances at hand. It returns once it has the present ones. */
    public ServiceCache cache() {
        return new ServiceCache(watch());
    }

    /**
     * Picks the instance with the least load for its weight, counted over all callers. It fails with {@code
     * NO_INSTANCE} if there is none.
     */
    public Pick pick() {
        var request = PickRequest.newBuilder().setService(name).putAllMatching(matching).setZone(zone);
        return caller.hold("Balancer/Pick", request, call -> bytes -> {
            Instance picked = Instance.of(Picked.parseFrom(bytes).getInstance());
            return new Pick(caller.engine(), call, picked);
        }).granted();
    }

    /**
     * Tells of load that an instance has beside its picks, in the unit of one pick, until the next report.
     */
    public void reportLoad(String id, int load) {
        var request = ReportLoadRequest.newBuilder().setService(name).setId(id);
        request.setLoad(Fields.atLeast(0, "load", load));
        caller.write("Balancer/ReportLoad", request, Decoder.NOTHING);
    }

    /**
     * A gRPC channel that spreads calls over the healthy instances that do not drain, in plain HTTP/2. While
     * there are none, calls fail with {@code UNAVAILABLE} unless they wait for ready.
     */
    public ManagedChannel channel() {
        return channelBuilder(InsecureChannelCredentials.create()).build();
    }

    /** The same, for TLS or other settings. The authority is the service's name unless it is overridden. */
    public ManagedChannelBuilder<?> channelBuilder(ChannelCredentials credentials) {
        return Resolver.channelBuilder(this, name, credentials);
    }
}
