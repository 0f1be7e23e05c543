package latchd;

import latchd.engine.HoldCall;
import latchd.v1.RegistryOuterClass.DrainRequest.Scope;
import latchd.v1.RegistryOuterClass.RegisterRequest;
import latchd.v1.RegistryOuterClass.UpdateInstanceRequest;

/** An instance that is registered, and is again after each expired session. Closing it deregisters. */
public final class Registration extends KeptHold {
    private final Service service;

    Registration(Caller caller, Service service, HoldCall granted, RegisterRequest request) {
        super(caller, granted, request);
        this.service = service;
    }

    /** The instance's id within its service. */
    public String id() {
        return request().getInstance().getId();
    }

    /** Replaces the instance's address, metadata and weight, now and in later sessions. */
    public void update(Instance instance) {
        var next = service.toWire(instance.withId(id())).build();
        var write = UpdateInstanceRequest.newBuilder().setService(request().getService()).setInstance(next);
        write("Registry/Update", write.build(), before -> {
            var after = ((RegisterRequest) before).toBuilder();
            var old = after.getInstance();
            var same = next.toBuilder().setDraining(old.getDraining()).setUnhealthy(old.getUnhealthy());
            return after.setInstance(same).build();
        });
    }

    /**
     * Stops new work for the instance, now and in later sessions, as before a shutdown. The drain ends with
     * this registration.
     */
    public void drain() {
        check();
        kept.edit(before -> {
            var after = ((RegisterRequest) before).toBuilder();
            after.getInstanceBuilder().setDraining(true);
            return after.build();
        });
        service.drain(id(), Scope.SCOPE_REGISTRATION);
    }

    /** Tells the balancer of load that the instance has beside its picks, until the next report. */
    public void reportLoad(int load) {
        check();
        service.reportLoad(id(), load);
    }

    private RegisterRequest request() {
        return (RegisterRequest) kept.request();
    }
}
