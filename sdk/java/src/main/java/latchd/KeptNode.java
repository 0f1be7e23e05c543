package latchd;

import latchd.engine.Failure;

/** An ephemeral node that is made again whenever it is gone. Closing this deletes it. */
public final class KeptNode implements AutoCloseable {
    private final Membership membership;

    KeptNode(Caller caller, String path, byte[] data) {
        if (!path.startsWith("/")) {
            String message = "\"" + path + "\" does not start with /";
            throw Failure.rejected(ErrorKind.BAD_PATH, message).toException();
        }
        int slash = path.lastIndexOf('/');
        var parent = new Group(caller, path.substring(0, Math.max(slash, 1)));
        membership = parent.join(path.substring(slash + 1), data, true);
    }

    /** Replaces the data, now and whenever the node is made again. */
    public void set(byte[] next) {
        membership.update(next);
    }

    /** The same with text, as UTF-8. */
    public void set(String next) {
        membership.update(next);
    }

    /** Deletes the node, and waits for the server to confirm. One that took its place stays. */
    @Override
    public void close() {
        try {
            membership.close();
        } catch (LatchdException error) {
            if (error.kind() != ErrorKind.LOST && error.kind() != ErrorKind.CLOSED) {
                throw error;
            }
        }
    }
}
