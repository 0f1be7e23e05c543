package latchd;

import com.google.protobuf.Message;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.UnaryOperator;
import latchd.engine.Failure;
import latchd.engine.HoldCall;
import latchd.engine.Kept;
import latchd.engine.Waits;

/** A hold that is taken again after each expired session, until it is closed or someone takes it away. */
public abstract sealed class KeptHold implements AutoCloseable permits Membership, Registration {
    final Kept kept;

    private final Signal<Failure, LatchdException> lost;
    private final AtomicBoolean isClosed = new AtomicBoolean();

    KeptHold(Caller caller, HoldCall granted, Message request) {
        this(caller, granted, request, false);
    }

    KeptHold(Caller caller, HoldCall granted, Message request, boolean persists) {
        kept = new Kept(caller.engine(), granted, caller.withDefaultAcl(request), persists);
        lost = new Signal<>(kept.lost, Failure::toException, caller.engine().losses);
    }

    /** {@code SUSPENDED} also covers the time from an expiry until it is taken again. */
    public HoldState state() {
        return kept.state();
    }

    /** Completes when someone else has replaced or removed it, or the client is closed. */
    public CompletionStage<LatchdException> lost() {
        return lost.stage();
    }

    /** The same as {@link #close}. */
    public void release() {
        close();
    }

    /**
     * Gives it up and waits for the server to confirm, even if the thread is interrupted. It throws if it was
     * lost for good. Later calls do nothing.
     */
    @Override
    public void close() {
        if (isClosed.compareAndSet(false, true)) {
            Interrupts.join(kept.release()).orThrow();
        }
    }

    /** Makes a write, which {@code edit} repeats in the request of later sessions. */
    void write(String method, Message write, UnaryOperator<Message> edit) {
        check();
        Waits.refuseIfInterrupted();
        Waits.await(kept.update(method, write, edit), Outcome.UNKNOWN).orThrow();
    }

    /** Keeps a former holder from changing its successor. */
    void check() {
        Failure loss = kept.failure();
        if (loss != null) {
            throw loss.toException();
        }
        if (isClosed.get()) {
            throw Failure.rejected(ErrorKind.NOT_HOLDER, "the hold was released").toException();
        }
    }
}
