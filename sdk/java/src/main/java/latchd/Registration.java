package latchd;

import java.util.concurrent.atomic.AtomicReference;
import latchd.engine.HoldCall;
import latchd.v1.RegistryOuterClass.RegisterRequest;

/** An instance that is registered, and is again after each expired session. Closing it deregisters. */
public final class Registration extends KeptHold {
    private final Service service;
    private final AtomicReference<RegisterRequest> request;

    Registration(Caller caller, Service service, HoldCall granted, AtomicReference<RegisterRequest> request) {
        super(caller, granted, request::get);
        this.service = service;
        this.request = request;
    }

    /** The instance's id within its service. */
    public String id() {
        return request.get().getInstance().getId();
    }

    /** Replaces the instance's address, metadata and weight, now and in later sessions. */
    public synchronized void update(Instance instance) {
        check();
        Instance next = instance.withId(id());
        service.update(next);
        boolean isDraining = request.get().getInstance().getDraining();
        request.set(request.get().toBuilder().setInstance(next.toWire().setDraining(isDraining)).build());
    }

    /** Stops new work for the instance, now and in later sessions, as before a shutdown. */
    public synchronized void drain() {
        check();
        RegisterRequest.Builder next = request.get().toBuilder();
        next.getInstanceBuilder().setDraining(true);
        request.set(next.build());
        service.drain(id());
    }

    /** Tells the balancer of load that the instance has beside its picks, until the next report. */
    public void reportLoad(int load) {
        check();
        service.reportLoad(id(), load);
    }
}
