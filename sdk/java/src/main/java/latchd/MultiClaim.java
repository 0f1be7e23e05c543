package latchd;

import java.util.List;
import latchd.engine.Engine;
import latchd.engine.HoldCall;
import latchd.v1.MultiLockOuterClass.MultiGrant;

/** Several locks that are held together. */
public final class MultiClaim extends Hold {
    private final List<Fence> fences;

    MultiClaim(Engine engine, HoldCall call, MultiGrant grant) {
        super(engine, call);
        fences = grant.getLocksList().stream()
                .map(lock -> new Fence(lock.getPath(), lock.getToken()))
                .toList();
    }

    /** Each lock's path and token, in order of path. */
    public List<Fence> fences() {
        return fences;
    }
}
