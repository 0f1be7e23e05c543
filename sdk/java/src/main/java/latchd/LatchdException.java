package latchd;

import java.io.Serial;

/** A failure: its cause, what became of the request, and a message for people. */
public final class LatchdException extends RuntimeException {
    @Serial
    private static final long serialVersionUID = 1;

    private final String reason;
    private final Outcome outcome;

    /** Makes one with a reason as the gRPC contract spells it. */
    public LatchdException(String reason, Outcome outcome, String message) {
        super(message);
        this.reason = reason;
        this.outcome = outcome;
    }

    /** The cause. */
    public ErrorKind kind() {
        try {
            return ErrorKind.valueOf(reason);
        } catch (IllegalArgumentException _) {
            return ErrorKind.OTHER;
        }
    }

    /** The cause as the gRPC contract spells it, such as {@code NO_NODE}. */
    public String reason() {
        return reason;
    }

    /** What became of the request. */
    public Outcome outcome() {
        return outcome;
    }

    @Override
    public String toString() {
        return super.toString() + " (" + reason + ", " + outcome + ")";
    }
}
