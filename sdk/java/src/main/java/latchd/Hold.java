package latchd;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import latchd.engine.Answer;
import latchd.engine.Background;
import latchd.engine.Engine;
import latchd.engine.Failure;
import latchd.engine.HoldCall;
import latchd.engine.Waits;

/** Something that was granted, and that the session holds until it is closed or lost. */
public abstract sealed class Hold implements AutoCloseable permits Claim, MultiClaim, Delivery, Pick, Round {
    final Engine engine;
    final HoldCall call;

    private final Signal<Failure, LatchdException> lost;
    private final Signal<Void, Void> asked;
    private final AtomicBoolean isEnded = new AtomicBoolean();
    private final Object interruptLock = new Object();
    private Interrupts interrupts;
    private boolean hasInterrupted;

    Hold(Engine engine, HoldCall call) {
        this.engine = engine;
        this.call = call;
        this.lost = new Signal<>(call.failed, Failure::toException, engine.losses);
        this.asked = new Signal<>(call.asked, nothing -> nothing, Background.EXECUTOR);
    }

    /** How it stands at this instant, by the clock. */
    public HoldState state() {
        return call.state();
    }

    /** Throws the reason if it is lost, by the clock. Call it between the steps of long work. */
    public void check() {
        Failure loss = call.failure();
        if (loss != null) {
            throw loss.toException();
        }
        if (isEnded.get()) {
            throw Failure.rejected(ErrorKind.NOT_HOLDER, "the hold was released").toException();
        }
    }

    /** How long the session is sure to last if no further heartbeat is answered. Zero once it is not held. */
    public Duration validFor() {
        return Duration.ofNanos(call.validFor());
    }

    /** Waits until the state differs from {@code known}, and gives the new one. */
    public HoldState changed(HoldState known) {
        while (true) {
            CompletableFuture<Void> change = call.nextChange();
            HoldState state = state();
            if (state != known) {
                return state;
            }
            Waits.await(change, Outcome.NOT_APPLIED);
        }
    }

    /**
     * Completes with the reason when it is lost: before the server can expire the session, and at once when
     * someone deletes its node. A release does not complete it. Each call makes a stage that is kept as
     * long as the hold is, so poll {@link #state} instead.
     */
    public CompletionStage<LatchdException> lost() {
        Failure loss = call.failure();
        return loss == null ? lost.stage() : CompletableFuture.completedStage(loss.toException());
    }

    /** Completes when someone has asked the holder to let go. Nothing is taken from it. */
    public CompletionStage<Void> asked() {
        return asked.stage();
    }

    /**
     * Interrupts the calling thread if the hold is lost before it is closed. When that thread then closes it,
     * the loss is thrown, and the interrupt is cleared. It stays if the thread was interrupted before the
     * loss, or has yet to close another lost hold that interrupted it.
     */
    public void interruptOnLoss() {
        synchronized (interruptLock) {
            if (interrupts != null) {
                if (interrupts.thread == Thread.currentThread()) {
                    return;
                }
                throw new IllegalStateException("this hold interrupts " + interrupts.thread + " already");
            }
            interrupts = Interrupts.ofCurrentThread();
        }
        call.failed.thenRunAsync(() -> {
            synchronized (interruptLock) {
                if (!isEnded.get()) {
                    hasInterrupted = true;
                    interrupts.addLoss();
                }
            }
        }, engine.losses);
    }

    /** The same as {@link #close}. */
    public void release() {
        close();
    }

    /**
     * Releases it and waits for the server to confirm, even if the thread is interrupted. It throws if the
     * hold was lost before. Later calls do nothing.
     */
    @Override
    public void close() {
        end(() -> engine.release(call));
    }

    /** Gives false if it had been ended already. */
    boolean end(Supplier<CompletableFuture<Answer>> giveUp) {
        if (!markEnded()) {
            return false;
        }
        Interrupts.join(giveUp.get()).orThrow();
        return true;
    }

    /** Gives false if it had been ended already. Otherwise the caller must give it up. */
    boolean markEnded() {
        if (!isEnded.compareAndSet(false, true)) {
            return false;
        }
        synchronized (interruptLock) {
            if (hasInterrupted) {
                interrupts.removeLoss();
            }
        }
        return true;
    }
}
