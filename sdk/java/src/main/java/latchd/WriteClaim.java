package latchd;

import java.util.concurrent.CompletableFuture;
import latchd.engine.HoldCall;
import latchd.engine.Waits;
import latchd.v1.ReadWriteLockOuterClass.AcquireReadWriteRequest;
import latchd.v1.Types.Grant;

/** A write lock that is held. */
public final class WriteClaim extends Claim {
    private final Caller caller;
    private final AcquireReadWriteRequest request;

    WriteClaim(Caller caller, HoldCall call, AcquireReadWriteRequest request, Grant grant) {
        super(caller.engine(), call, request.getPath(), grant);
        this.caller = caller;
        this.request = request;
    }

    /** Takes the read lock with the same token, and releases this one. No writer gets in between. */
    public Claim downgrade() {
        check();
        var shared = request.toBuilder().clearWaitMs().setShared(true);
        try (Ticket<Claim> ticket = caller.hold("ReadWriteLock/Acquire", shared, Claim.amongOthers(engine))) {
            // Without the write lock, the reader would wait behind others.
            Waits.await(CompletableFuture.anyOf(ticket.settled(), call.failed), Outcome.NOT_APPLIED);
            check();
            ticket.inLine();
            close();
            return ticket.granted();
        }
    }
}
