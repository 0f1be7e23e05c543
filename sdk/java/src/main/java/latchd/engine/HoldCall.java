package latchd.engine;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import java.util.concurrent.CompletableFuture;
import latchd.ErrorKind;
import latchd.HoldState;
import latchd.Outcome;
import latchd.v1.SessionOuterClass;
import latchd.v1.SessionOuterClass.Reply;

/**
 * A request for a hold, and what the engine knows of it. Its futures complete on the event loop, so a user
 * must never be given one.
 */
public final class HoldCall extends Call {
    /** The request has its place in the wait queue, or is settled. */
    public final CompletableFuture<Void> placed = new CompletableFuture<>();
    /** It is granted, has failed or was withdrawn. */
    public final CompletableFuture<Void> settled = new CompletableFuture<>();
    public final CompletableFuture<Void> asked = new CompletableFuture<>();
    /** It was refused or lost. A release does not complete this. */
    public final CompletableFuture<Failure> failed = new CompletableFuture<>();

    private final Clock clock;
    private final long madeAt;
    /** As of the start of this stream. */
    private long waitedMs;
    private volatile CompletableFuture<Void> nextChange = new CompletableFuture<>();
    private volatile ByteString grant;
    /** The session that it was granted in. */
    private volatile Session session;
    private volatile boolean isSuspended;
    private volatile boolean isReleased;

    HoldCall(String method, Message request, Clock clock) {
        super(method, request.toByteString());
        this.clock = clock;
        this.madeAt = clock.now();
    }

    /** Null until it is granted. */
    public ByteString grant() {
        return grant;
    }

    /** Why it was refused or lost, by the clock, or null. */
    public Failure failure() {
        boolean isOver = session != null && session.isOver();
        if (isReleased) {
            return null;
        }
        return failed.getNow(isOver ? Failure.EXPIRED : null);
    }

    /** The state of a hold that was granted, by the clock. */
    public HoldState state() {
        if (failure() != null) {
            return HoldState.LOST;
        }
        return isReleased ? HoldState.RELEASED : isSuspended ? HoldState.SUSPENDED : HoldState.HELD;
    }

    public long validFor() {
        return isReleased || failed.isDone() || session == null ? 0 : session.validFor();
    }

    public CompletableFuture<Void> nextChange() {
        return nextChange;
    }

    /** Whether the server refused it outright, so that there is nothing to release. */
    boolean wasRefused() {
        Failure end = failed.getNow(null);
        return grant == null && end != null && end.outcome() == Outcome.REJECTED && !end.is(ErrorKind.LOST);
    }

    @Override
    boolean isRepeatable() {
        return false;
    }

    @Override
    After receive(Reply reply, Session current) {
        Reply.Kind kind = reply.getKind();
        if (kind == Reply.Kind.ITEM) {
            if (grant == null) {
                session = current;
                grant = reply.getResponse();
            }
            isSuspended = false;
            settle();
        } else if (kind == Reply.Kind.ASKED) {
            asked.complete(null);
        } else if (kind == Reply.Kind.WAITING && grant == null) {
            placed.complete(null);
        } else {
            fail(Failure.rejected(ErrorKind.LOST, "the server no longer has this hold"));
            return After.OVER;
        }
        return After.OPEN;
    }

    @Override
    void fail(Failure failure) {
        failed.complete(failure);
        settle();
    }

    /** The time is rounded down, so that no wait ends early. */
    @Override
    void rewind() {
        waitedMs = (clock.now() - madeAt) / 1_000_000;
    }

    @Override
    SessionOuterClass.Call.Builder toWire() {
        return super.toWire().setWaitedMs(waitedMs).setWasGranted(grant != null);
    }

    void suspend() {
        if (!isSuspended) {
            isSuspended = true;
            announce();
        }
    }

    void markReleased() {
        isReleased = true;
        settle();
    }

    private void settle() {
        settled.complete(null);
        placed.complete(null);
        announce();
    }

    private void announce() {
        CompletableFuture<Void> change = nextChange;
        nextChange = new CompletableFuture<>();
        change.complete(null);
    }
}
