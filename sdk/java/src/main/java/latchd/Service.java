package latchd;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import latchd.Caller.Page;
import latchd.v1.BalancerOuterClass.PickRequest;
import latchd.v1.BalancerOuterClass.Picked;
import latchd.v1.BalancerOuterClass.ReportLoadRequest;
import latchd.v1.RegistryOuterClass;
import latchd.v1.RegistryOuterClass.DeregisterRequest;
import latchd.v1.RegistryOuterClass.DrainRequest;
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
    private static final Decoder<String> ID =
            bytes -> RegistryOuterClass.Registration.parseFrom(bytes).getId();

    private final Caller caller;
    private final String name;
    private final Map<String, String> matching;

    Service(Caller caller, String name, Map<String, String> matching) {
        this.caller = caller;
        this.name = name;
        this.matching = matching;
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
        return new Service(caller, name, Map.copyOf(more));
    }

    /**
     * Registers an instance until the result is closed, in place of any with its id. Its option is an ACL.
     */
    public Registration register(Instance instance, Option... options) {
        var request = RegisterRequest.newBuilder().setService(name).setInstance(instance.toWire());
        var granted = caller.hold("Registry/Register", request, call -> _ -> call, options).granted();
        request.getInstanceBuilder().setId(ID.decode(granted.grant()));
        return new Registration(caller, this, granted, request.build());
    }

    /** The same for {@code host:port}. */
    public Registration register(String address, Option... options) {
        return register(Instance.at(address), options);
    }

    /** Registers an instance that stays until it is deregistered, and gives its id. Its option is an ACL. */
    public String registerPersistent(Instance instance, Option... options) {
        var request = RegisterPersistentRequest.newBuilder().setService(name).setInstance(instance.toWire());
        return caller.write("Registry/RegisterPersistent", request, ID, options);
    }

    /** Replaces the address, metadata and weight of the instance with the same id. */
    public void update(Instance instance) {
        var request = UpdateInstanceRequest.newBuilder().setService(name).setInstance(instance.toWire());
        caller.write("Registry/Update", request, Decoder.NOTHING);
    }

    /** Stops new work for an instance. It stays listed, and its picks run on. */
    public void drain(String id) {
        caller.write("Registry/Drain", DrainRequest.newBuilder().setService(name).setId(id), Decoder.NOTHING);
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

    /** All instances in order of id, each with its present load. */
    public List<Instance> instances() {
        var request = ListInstancesRequest.newBuilder().setService(name).putAllMatching(matching);
        return caller.readPages("Registry/List", request::setAfter, bytes -> {
            var page = ListInstancesResponse.parseFrom(bytes);
            return new Page<>(page.getInstancesList().stream().map(Instance::of).toList(), page.getNext());
        });
    }

    /** The present instances, then each change. */
    public Subscription<Roster<Instance>> watch() {
        var fold = new Roster.Fold<>(Instance::id);
        var request = WatchServiceRequest.newBuilder().setService(name).putAllMatching(matching);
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
        var request = PickRequest.newBuilder().setService(name).putAllMatching(matching);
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
     * A gRPC channel that spreads calls over the instances that do not drain, in plain HTTP/2. While there
     * are none, calls fail with {@code UNAVAILABLE} unless they wait for ready.
     */
    public ManagedChannel channel() {
        return channelBuilder(InsecureChannelCredentials.create()).build();
    }

    /** The same, for TLS or other settings. The authority is the service's name unless it is overridden. */
    public ManagedChannelBuilder<?> channelBuilder(ChannelCredentials credentials) {
        return Resolver.channelBuilder(this, name, credentials);
    }
}
