package latchd.engine;

import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import latchd.Outcome;

/** Waits that an interrupt ends with an unchecked exception. */
public final class Waits {
    private Waits() {}

    /** The engine's futures never fail: a failure is one of their values. */
    public static <T> T await(Future<T> future, Outcome ifInterrupted) {
        try {
            return future.get();
        } catch (InterruptedException _) {
            throw Failure.interrupted(ifInterrupted);
        } catch (ExecutionException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Keeps a thread that was told to stop, perhaps by a loss, from starting anything new. */
    public static void refuseIfInterrupted() {
        if (Thread.currentThread().isInterrupted()) {
            throw Failure.interrupted(Outcome.NOT_APPLIED);
        }
    }

    public static void sleep(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException _) {
            throw Failure.interrupted(Outcome.NOT_APPLIED);
        }
    }
}
