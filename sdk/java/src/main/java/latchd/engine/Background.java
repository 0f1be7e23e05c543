package latchd.engine;

import java.lang.System.Logger.Level;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedTransferQueue;
import java.util.concurrent.ThreadFactory;

/**
 * Daemon threads for what may block or run a user's code, which a log handler is too. They are platform
 * threads, as many as it takes, so that news of a loss waits for no pool and no carrier.
 */
public final class Background {
    private static final ThreadFactory THREADS =
            Thread.ofPlatform().daemon().inheritInheritableThreadLocals(false).name("latchd-", 1).factory();
    private static final BlockingQueue<Runnable> TASKS = new LinkedTransferQueue<>();

    /** Takes no lock and starts no thread, so an event loop may use it. */
    public static final Executor EXECUTOR = TASKS::add;

    static {
        THREADS.newThread(Background::dispatch).start();
    }

    private Background() {}

    public static void warn(String message) {
        EXECUTOR.execute(() -> log(Level.WARNING, message));
    }

    static void debug(String message) {
        EXECUTOR.execute(() -> log(Level.DEBUG, message));
    }

    /** Finding the logger may start a logging library, so that too happens here. */
    private static void log(Level level, String message) {
        System.getLogger("latchd").log(level, message);
    }

    private static void dispatch() {
        Executor pool = Executors.newCachedThreadPool(THREADS);
        while (true) {
            try {
                start(pool, TASKS.take());
            } catch (InterruptedException _) {
                continue; // Holders depend on this thread for as long as the program runs.
            }
        }
    }

    /** If the system has no thread to spare, the task waits for one. */
    private static void start(Executor pool, Runnable task) throws InterruptedException {
        try {
            pool.execute(task);
        } catch (OutOfMemoryError _) {
            TASKS.add(task);
            Thread.sleep(10);
        }
    }
}
