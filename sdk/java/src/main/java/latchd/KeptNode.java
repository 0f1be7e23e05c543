package latchd;

import java.nio.charset.StandardCharsets;
import latchd.engine.Background;
import latchd.engine.Failure;
import latchd.engine.Waits;

/** An ephemeral node that is made again whenever it is gone. Closing this deletes it. */
public final class KeptNode implements AutoCloseable {
    private static final long RETRY_PAUSE_MS = 1000;

    private final Group parent;
    private final String name;
    private final Barrier absence;
    /** Guards what follows. */
    private final Object lock = new Object();
    private Membership membership;
    /** The thread that waits to make the node again. */
    private Thread restorer;
    private boolean isClosed;

    KeptNode(Caller caller, String path, byte[] data) {
        if (!path.startsWith("/")) {
            String message = "\"" + path + "\" does not start with /";
            throw Failure.rejected(ErrorKind.BAD_PATH, message).toException();
        }
        int slash = path.lastIndexOf('/');
        this.parent = new Group(caller, path.substring(0, Math.max(slash, 1)));
        this.name = path.substring(slash + 1);
        this.absence = new Barrier(caller, path);
        create(data);
    }

    /** Replaces the data, now and whenever the node is made again. */
    public void set(byte[] next) {
        synchronized (lock) {
            membership.update(next);
        }
    }

    /** The same with text, as UTF-8. */
    public void set(String next) {
        set(next.getBytes(StandardCharsets.UTF_8));
    }

    @Override
    public void close() {
        synchronized (lock) {
            isClosed = true;
            if (restorer != null) {
                restorer.interrupt();
            }
            if (membership.state() != HoldState.LOST) {
                membership.close();
            }
        }
    }

    private void create(byte[] data) {
        synchronized (lock) {
            if (!isClosed) {
                membership = parent.join(name, data);
                restorer = null;
                membership.lost().thenRunAsync(this::restore, Background.EXECUTOR);
            }
        }
    }

    private void restore() {
        synchronized (lock) {
            if (isClosed) {
                return;
            }
            restorer = Thread.currentThread();
        }
        try {
            while (!tryToRestore()) {
                Waits.sleep(RETRY_PAUSE_MS);
            }
        } finally {
            synchronized (lock) {
                restorer = restorer == Thread.currentThread() ? null : restorer;
            }
        }
    }

    /** Gives false if it is worth another try. */
    private boolean tryToRestore() {
        try {
            absence.await();
            synchronized (lock) {
                create(membership.request().getStatus().toByteArray());
            }
        } catch (LatchdException error) {
            if (error.kind() != ErrorKind.CLOSED && error.kind() != ErrorKind.INTERRUPTED) {
                Background.warn("cannot create a kept node again yet: " + error.getMessage());
                return false;
            }
        }
        return true;
    }
}
