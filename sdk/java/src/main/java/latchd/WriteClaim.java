package latchd;

import latchd.engine.Engine;
import latchd.engine.Failure;
import latchd.engine.HoldCall;
import latchd.engine.Waits;
import latchd.v1.ReadWriteLockOuterClass.DowngradeRequest;
import latchd.v1.Types.Grant;

/** A write lock that is held. */
public final class WriteClaim extends Claim {
    WriteClaim(Engine engine, HoldCall call, String path, Grant grant) {
        super(engine, call, path, grant);
    }

    /**
     * Trades it for the read lock with the same token. No writer gets in between. If that fails on its way,
     * neither lock is held.
     */
    public Claim downgrade() {
        check();
        Waits.refuseIfInterrupted();
        if (!markEnded()) {
            throw Failure.rejected(ErrorKind.NOT_HOLDER, "the hold was released").toException();
        }
        HoldCall reading = engine.exchange(
                call, "ReadWriteLock/Downgrade", hold -> DowngradeRequest.newBuilder().setHold(hold).build());
        return new Ticket<>(engine, reading, Claim.amongOthers(engine).of(reading)).granted();
    }
}
