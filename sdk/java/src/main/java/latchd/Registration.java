package latchd;

import latchd.engine.HoldCall;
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
        var next = instance.withId(id()).toWire().build();
        var write = UpdateInstanceRequest.newBuilder().setService(request().getService()).setInstance(next);
        write("Registry/Update", write.build(), before -> {
            var after = ((RegisterRequest) before).toBuilder();
            boolean isDraining = after.getInstance().getDraining();
            return after.setInstance(next.toBuilder().setDraining(isDraining)).build();
        });
    }

    /** Stops new work for the instance, now and in later sessions, as before a shutdown. */
    public void drain() {
        check();
        kept.edit(before -> {
            var after = ((RegisterRequest) before).toBuilder();
            after.getInstanceBuilder().setDraining(true);
            return after.build();
        });
        service.drain(id());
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
