package latchd;

import java.time.Instant;
import latchd.v1.Types;

/**
 * One place in the wait queue of a lock or a leadership.
 *
 * @param label what it says of itself: a lock's label or a candidate's id
 * @param address the IP address that its session last connected from
 * @param shared it is a reader
 * @param asked it has been asked to let go
 * @param expired its session has expired, and its delay is running
 */
public record Claimant(
        String node,
        long session,
        long token,
        Instant since,
        String label,
        String address,
        boolean shared,
        boolean asked,
        boolean expired) {
    static Claimant of(Types.Claimant claimant) {
        return new Claimant(
                claimant.getNode(),
                claimant.getSession(),
                claimant.getToken(),
                Instant.ofEpochMilli(claimant.getSinceMs()),
                claimant.getLabel(),
                claimant.getAddress(),
                claimant.getShared(),
                claimant.getAsked(),
                claimant.getExpired());
    }
}
