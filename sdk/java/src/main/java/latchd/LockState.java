package latchd;

import java.util.List;
import latchd.v1.LockOuterClass;

/**
 * Who holds a lock and who waits, in order. The lists may be shorter than the counts. A semaphore has a
 * holder for each permit.
 *
 * @param size a semaphore's size, or 0 if only Curator has used it
 */
public record LockState(
        String path,
        Kind kind,
        List<Claimant> holders,
        List<Claimant> waiters,
        int holderCount,
        int waiterCount,
        int size) {
    /** What the path is in use as. */
    public enum Kind {
        /** Nobody holds it or waits for it. */
        FREE,
        /** A plain lock. */
        MUTEX,
        /** A read-write lock. */
        READ_WRITE,
        /** A semaphore. */
        SEMAPHORE,
        /** An election. */
        LATCH
    }

    static LockState of(LockOuterClass.LockState lock) {
        return new LockState(
                lock.getPath(),
                Kind.valueOf(lock.getKind().name()),
                lock.getHoldersList().stream().map(Claimant::of).toList(),
                lock.getWaitersList().stream().map(Claimant::of).toList(),
                lock.getHolderCount(),
                lock.getWaiterCount(),
                lock.getSize());
    }
}
