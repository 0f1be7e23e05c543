package latchd.engine;

import io.grpc.Metadata;
import io.grpc.Status;
import latchd.ErrorKind;
import latchd.LatchdException;
import latchd.Outcome;
import latchd.v1.Types;

/** A failure as a value. Each thread that it reaches throws an exception of its own. */
public record Failure(String reason, Outcome outcome, String message) {
    static final Failure CLOSED = new Failure(ErrorKind.CLOSED, Outcome.NOT_APPLIED, "the client is closed");
    static final Failure EXPIRED = new Failure(
            ErrorKind.SESSION_EXPIRED,
            Outcome.UNKNOWN,
            "the session expired: no member confirmed it in time");

    private static final Metadata.Key<String> REASON = Transport.header("latchd-reason");
    private static final Metadata.Key<String> OUTCOME = Transport.header("latchd-outcome");

    public Failure(ErrorKind kind, Outcome outcome, String message) {
        this(kind.name(), outcome, message);
    }

    public static Failure rejected(ErrorKind kind, String message) {
        return new Failure(kind, Outcome.REJECTED, message);
    }

    public static LatchdException badArgument(String message) {
        return rejected(ErrorKind.BAD_ARGUMENT, message).toException();
    }

    /** Also sets the thread's interrupt status again, for the code that catches the exception. */
    public static LatchdException interrupted(Outcome outcome) {
        Thread.currentThread().interrupt();
        return new Failure(ErrorKind.INTERRUPTED, outcome, "the thread was interrupted").toException();
    }

    static Failure connectionLost(String message) {
        return new Failure(ErrorKind.CONNECTION_LOST, Outcome.UNKNOWN, message);
    }

    static Failure of(Types.Failure failure) {
        return new Failure(failure.getReason(), outcome(failure.getOutcome().name()), failure.getMessage());
    }

    /** A status that no latchd wrote comes from the transport, which cannot know the outcome. */
    static Failure of(Status status, Metadata trailers) {
        if (trailers != null && trailers.containsKey(REASON)) {
            return new Failure(trailers.get(REASON), outcome(trailers.get(OUTCOME)), status.getDescription());
        }
        if (status.isOk()) {
            return connectionLost("the member ended the stream");
        }
        Throwable cause = status.asException();
        while (cause.getCause() != null) {
            cause = cause.getCause();
        }
        return connectionLost(cause.getMessage() == null ? cause.toString() : cause.getMessage());
    }

    private static Outcome outcome(String name) {
        return switch (name) {
            case "REJECTED" -> Outcome.REJECTED;
            case "NOT_APPLIED" -> Outcome.NOT_APPLIED;
            case null, default -> Outcome.UNKNOWN;
        };
    }

    /** Whether asking again could help. */
    public boolean isPassing() {
        return is(ErrorKind.SESSION_EXPIRED) || !is(ErrorKind.CLOSED) && outcome != Outcome.REJECTED;
    }

    public boolean is(ErrorKind kind) {
        return reason.equals(kind.name());
    }

    public LatchdException toException() {
        return new LatchdException(reason, outcome, message);
    }

    Failure withOutcome(Outcome other) {
        return new Failure(reason, other, message);
    }
}
