package latchd;

import java.util.Collection;
import latchd.v1.LockOuterClass.AcquireRequest;
import latchd.v1.MultiLockOuterClass.AcquireAllRequest;
import latchd.v1.MultiLockOuterClass.MultiGrant;
import latchd.v1.ReadWriteLockOuterClass.AcquireReadWriteRequest;
import latchd.v1.SemaphoreOuterClass.AcquirePermitsRequest;
import latchd.v1.Types.Grant;

/** Joins a lock's wait queue now, to wait for the grant later. {@link Client#request} gives one. */
public final class Requests {
    private static final String READ_WRITE = "ReadWriteLock/Acquire";

    private final Caller caller;

    Requests(Caller caller) {
        this.caller = caller;
    }

    /** See {@link Client#lock}. */
    public Ticket<Claim> lock(String path, Option... options) {
        var request = AcquireRequest.newBuilder().setPath(path);
        return caller.hold("Lock/Acquire", request, Claim.alone(caller.engine(), path), options);
    }

    /** See {@link Client#readLock}. */
    public Ticket<Claim> readLock(String path, Option... options) {
        var request = AcquireReadWriteRequest.newBuilder().setPath(path).setShared(true);
        return caller.hold(READ_WRITE, request, Claim.amongOthers(caller.engine()), options);
    }

    /** See {@link Client#writeLock}. */
    public Ticket<WriteClaim> writeLock(String path, Option... options) {
        var request = AcquireReadWriteRequest.newBuilder().setPath(path);
        return caller.hold(
                READ_WRITE,
                request,
                call -> bytes -> new WriteClaim(caller.engine(), call, path, Grant.parseFrom(bytes)),
                options);
    }

    /** See {@link Client#semaphore}. */
    public Ticket<Claim> semaphore(String path, int size, Option... options) {
        var request = AcquirePermitsRequest.newBuilder().setPath(path);
        request.setSize(Fields.atLeast(1, "size", size));
        return caller.hold("Semaphore/Acquire", request, Claim.amongOthers(caller.engine()), options);
    }

    /** See {@link Client#multiLock}. */
    public Ticket<MultiClaim> multiLock(Collection<String> paths, Option... options) {
        return caller.hold(
                "MultiLock/Acquire",
                AcquireAllRequest.newBuilder().addAllPaths(paths),
                call -> bytes -> new MultiClaim(caller.engine(), call, MultiGrant.parseFrom(bytes)),
                options);
    }
}
