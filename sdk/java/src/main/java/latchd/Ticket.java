package latchd;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import latchd.engine.Engine;
import latchd.engine.Failure;
import latchd.engine.HoldCall;
import latchd.engine.Waits;

/** A request for a hold that may still be waiting. Closing it withdraws it, unless it has given the hold. */
public final class Ticket<T> implements AutoCloseable {
    /** It has given the hold, has failed, or its withdrawal has been answered. */
    final CompletableFuture<Void> over = new CompletableFuture<>();

    private final Engine engine;
    private final HoldCall call;
    private final Decoder<T> decoder;
    private final AtomicBoolean isSpent = new AtomicBoolean();

    Ticket(Engine engine, HoldCall call, Decoder<T> decoder) {
        this.engine = engine;
        this.call = call;
        this.decoder = decoder;
        call.failed.thenRun(() -> over.complete(null));
        ExitHook.watch(this);
    }

    /** Waits until the server has given the request its place, first or not. */
    public Ticket<T> inLine() {
        await(call.placed);
        return this;
    }

    /** Whether the grant has yet to come. */
    public boolean isWaiting() {
        return !call.settled.isDone();
    }

    /**
     * Waits for the grant, once. One that comes after the session's deadline is an error. An interrupt
     * withdraws the request, even if it has just been granted.
     */
    public T granted() {
        await(call.settled);
        try {
            T hold = call.grant() == null ? null : decoder.decode(call.grant());
            if (!isSpent.compareAndSet(false, true)) {
                String message = "the ticket was closed or used, or the program is exiting";
                throw Failure.rejected(ErrorKind.CLOSED, message).toException();
            }
            over.complete(null);
            return hold;
        } finally {
            close();
        }
    }

    @Override
    public void close() {
        if (isSpent.compareAndSet(false, true)) {
            engine.release(call).thenRun(() -> over.complete(null));
        }
    }

    private void await(Future<?> step) {
        try {
            Waits.await(step, Outcome.NOT_APPLIED);
            Failure failure = call.failure();
            if (failure != null) {
                throw failure.toException();
            }
        } catch (LatchdException error) {
            close();
            throw error;
        }
    }
}
