package latchd;

import java.util.concurrent.CompletableFuture;

/** The interrupt that lost holds have set on one thread. They share its one flag, with all other causes. */
final class Interrupts {
    private static final ThreadLocal<Interrupts> OF_THREAD = ThreadLocal.withInitial(Interrupts::new);

    final Thread thread = Thread.currentThread();

    private int openLosses;
    private boolean hasOtherCause;
    private boolean isHidden;

    private Interrupts() {}

    static Interrupts ofCurrentThread() {
        return OF_THREAD.get();
    }

    /** Waits through interrupts. A join clears the flag until it returns, which must not mislead a loss. */
    static <T> T join(CompletableFuture<T> future) {
        if (!Thread.currentThread().isInterrupted()) {
            return future.join();
        }
        ofCurrentThread().setHidden(true);
        try {
            return future.join();
        } finally {
            ofCurrentThread().setHidden(false);
        }
    }

    private synchronized void setHidden(boolean hidden) {
        isHidden = hidden;
    }

    synchronized void addLoss() {
        if (openLosses++ == 0) {
            hasOtherCause = isHidden || thread.isInterrupted();
        }
        thread.interrupt();
    }

    /** Leaves the thread interrupted only if some cause remains, even one that a wait has used up. */
    synchronized void removeLoss() {
        openLosses--;
        if (thread != Thread.currentThread()) {
            hasOtherCause = true; // The thread has not seen this loss thrown.
        } else if (openLosses > 0 || hasOtherCause) {
            thread.interrupt();
        } else {
            Thread.interrupted();
        }
    }
}
