package latchd;

import com.google.protobuf.ByteString;
import java.nio.charset.StandardCharsets;
import latchd.engine.HoldCall;
import latchd.v1.GroupOuterClass.JoinRequest;
import latchd.v1.GroupOuterClass.UpdateStatusRequest;

/** A place in a group, which is taken again after each expired session. Closing it leaves. */
public final class Membership extends KeptHold {
    /** {@code request} is for the later joins. Only a kept node's wait for their place. */
    Membership(Caller caller, HoldCall granted, JoinRequest request) {
        super(caller, granted, request, request.getWhenAbsent());
    }

    /** Replaces the status, now and in later sessions. */
    public void update(byte[] status) {
        ByteString next = ByteString.copyFrom(status);
        var write = UpdateStatusRequest.newBuilder().setPath(request().getPath()).setId(request().getId());
        write(
                "Group/Update",
                write.setStatus(next).build(),
                join -> ((JoinRequest) join).toBuilder().setStatus(next).build());
    }

    /** The same with text, as UTF-8. */
    public void update(String status) {
        update(status.getBytes(StandardCharsets.UTF_8));
    }

    /** The same as {@link #close}. */
    public void leave() {
        close();
    }

    JoinRequest request() {
        return (JoinRequest) kept.request();
    }
}
