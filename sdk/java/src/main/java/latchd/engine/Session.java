package latchd.engine;

import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;

/** One session and its deadline. Any thread may find it expired, and then it is so for good. */
public final class Session {
    private static final long OVER = Long.MIN_VALUE;

    private final Clock clock;
    private final long id;
    private final Duration timeout;
    private final AtomicLong deadline;

    Session(Clock clock, long id, Duration timeout, long deadline) {
        this.clock = clock;
        this.id = id;
        this.timeout = timeout;
        this.deadline = new AtomicLong(deadline);
    }

    public long id() {
        return id;
    }

    public Duration timeout() {
        return timeout;
    }

    /** The nanoseconds until the deadline, or 0 once it is over. */
    public long validFor() {
        while (true) {
            long until = deadline.get();
            if (until == OVER) {
                return 0;
            }
            long left = until - clock.now();
            if (left > 0) {
                return left;
            }
            deadline.compareAndSet(until, OVER);
        }
    }

    boolean isOver() {
        return validFor() == 0;
    }

    void renew(long until) {
        if (!isOver()) {
            deadline.updateAndGet(known -> known == OVER ? OVER : Math.max(known, until));
        }
    }

    void end() {
        deadline.set(OVER);
    }
}
