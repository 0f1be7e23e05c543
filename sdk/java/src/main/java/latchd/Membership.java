package latchd;

import com.google.protobuf.ByteString;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicReference;
import latchd.engine.HoldCall;
import latchd.v1.GroupOuterClass.JoinRequest;

/** A place in a group, which is taken again after each expired session. Closing it leaves. */
public final class Membership extends KeptHold {
    private final Group group;
    private final AtomicReference<JoinRequest> request;

    Membership(Caller caller, Group group, HoldCall granted, AtomicReference<JoinRequest> request) {
        super(caller, granted, request::get);
        this.group = group;
        this.request = request;
    }

    /** Replaces the status, now and in later sessions. */
    public synchronized void update(byte[] status) {
        check();
        JoinRequest next = request.get().toBuilder().setStatus(ByteString.copyFrom(status)).build();
        group.update(next.getId(), status);
        request.set(next);
    }

    /** The same with text, as UTF-8. */
    public void update(String status) {
        update(status.getBytes(StandardCharsets.UTF_8));
    }

    /** The same as {@link #close}. */
    public void leave() {
        close();
    }
}
