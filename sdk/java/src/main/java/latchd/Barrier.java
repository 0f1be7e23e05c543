package latchd;

import com.google.protobuf.Message;
import java.time.Duration;
import latchd.v1.BarrierOuterClass.Passage;
import latchd.v1.BarrierOuterClass.RemoveBarrierRequest;
import latchd.v1.BarrierOuterClass.SetBarrierRequest;
import latchd.v1.BarrierOuterClass.WaitAtBarrierRequest;

/** Holds callers back for as long as it is set. It belongs to no session. */
public final class Barrier {
    private final Caller caller;
    private final String path;

    /** A wait at a barrier that has begun. One thread may wait on it. Closing it ends the wait. */
    public static final class Waiting implements AutoCloseable {
        private final Subscription<Boolean> openings;

        Waiting(Caller caller, String method, Message.Builder request) {
            openings = caller.subscribe(method, request, bytes -> Passage.parseFrom(bytes).getOpen());
        }

        /** Returns once the barrier has been down, and closes this. */
        public void passed() {
            passed(Duration.ofNanos(Long.MAX_VALUE));
        }

        /** The same, but gives false after waiting this long. */
        public boolean passed(Duration timeout) {
            long start = System.nanoTime();
            try (openings) {
                while (true) {
                    var isOpen = openings.poll(timeout.minusNanos(System.nanoTime() - start));
                    if (isOpen.orElse(true)) {
                        return isOpen.isPresent();
                    }
                }
            }
        }

        @Override
        public void close() {
            openings.close();
        }
    }

    Barrier(Caller caller, String path) {
        this.caller = caller;
        this.path = path;
    }

    /** Puts it up, unless it is. Its option is an ACL. */
    public void set(Option... options) {
        caller.write("Barrier/Set", SetBarrierRequest.newBuilder().setPath(path), Decoder.NOTHING, options);
    }

    /** Lets all that wait go on. */
    public void remove() {
        caller.write("Barrier/Remove", RemoveBarrierRequest.newBuilder().setPath(path), Decoder.NOTHING);
    }

    /** Returns once it is down. The wait outlasts outages and expired sessions. */
    public void await() {
        arrive().passed();
    }

    /** Begins to wait. Any removal after this returns lets the waiter pass, however brief it is. */
    public Waiting arrive() {
        return new Waiting(caller, "Barrier/Wait", WaitAtBarrierRequest.newBuilder().setPath(path));
    }
}
