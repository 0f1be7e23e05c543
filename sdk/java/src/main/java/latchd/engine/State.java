package latchd.engine;

import com.google.protobuf.Message;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.LongFunction;
import latchd.ErrorKind;
import latchd.Outcome;
import latchd.engine.UnaryCall.Repeat;
import latchd.v1.SessionOuterClass.CloseRequest;
import latchd.v1.SessionOuterClass.Reply;
import latchd.v1.SessionOuterClass.SessionInfo;

/** The session and its calls. It belongs to the event loop, and does no I/O. */
final class State {
    private static final int MAX_BACKLOG = 1 << 20;

    final Table table = new Table();
    final CompletableFuture<Answer> closed = new CompletableFuture<>();

    private final Clock clock;
    private volatile Session session;
    private String key = "";
    /** Holds with lower ids went with earlier sessions. */
    private long sessionStartsAt = 1;
    private long sessionsEnded;
    private boolean isClosing;
    private boolean isSessionGivenUp;

    State(Clock clock) {
        this.clock = clock;
    }

    /** Null between sessions. Any thread may ask. */
    Session session() {
        return session;
    }

    /** Empty if the next stream should open a new session. */
    String resumeKey() {
        return key;
    }

    /** A stream may speak only for as long as this stays what it was when the stream began. */
    long sessionsEnded() {
        return sessionsEnded;
    }

    /** Queues a call, or fails it at once. */
    void submit(Call call) {
        int size = call.request.size();
        if (isClosing) {
            call.fail(Failure.CLOSED);
        } else if (size > Table.MAX_CALL_BYTES) {
            String limits = " bytes is too large: the limits are 4 MiB a request and 1 MiB a value";
            call.fail(Failure.rejected(ErrorKind.TOO_LARGE, "a request of " + size + limits));
        } else if (table.backlog() >= MAX_BACKLOG) {
            String message = MAX_BACKLOG + " calls are waiting already: await some before sending more";
            call.fail(new Failure(ErrorKind.LIMIT, Outcome.NOT_APPLIED, message));
        } else if (!(call instanceof Feed feed && feed.isOver())) {
            table.insert(call);
        }
    }

    /** Gives up a hold, and tells the server if it may know of it. No limit refuses this. */
    void release(
            HoldCall hold, String method, LongFunction<Message> request, CompletableFuture<Answer> answer) {
        table.remove(hold);
        Failure loss = hold.failure();
        if (loss == null) {
            hold.markReleased();
        } else {
            hold.fail(loss);
            answer.complete(Answer.failed(loss));
        }
        if (!isClosing && hold.id >= sessionStartsAt && table.wasSent(hold) && !hold.wasRefused()) {
            table.insert(new UnaryCall(method, request.apply(hold.id), Repeat.IN_SESSION, answer));
        } else {
            answer.complete(Answer.DONE);
        }
    }

    /** Ends holds and subscriptions, and refuses new calls. The server is not told yet. */
    void beginClosing() {
        isClosing = true;
        table.fail(Failure.CLOSED, call -> !(call instanceof UnaryCall));
    }

    /** The same, and ends the session. */
    void close() {
        if (isSessionGivenUp) {
            return;
        }
        isSessionGivenUp = true;
        beginClosing();
        if (session == null) {
            finishClosing(Answer.DONE);
            return;
        }
        var answer = new CompletableFuture<Answer>();
        answer.thenAccept(this::finishClosing);
        var request = CloseRequest.getDefaultInstance();
        table.insert(new UnaryCall("Session/Close", request, Repeat.IN_SESSION, answer));
    }

    private void finishClosing(Answer answer) {
        forgetSession();
        table.fail(Failure.CLOSED, _ -> true);
        boolean hasExpired = answer.failure() != null && answer.failure().is(ErrorKind.SESSION_EXPIRED);
        closed.complete(hasExpired ? Answer.DONE : answer);
    }

    void expireIfDue() {
        if (session != null && session.isOver()) {
            endSession(Failure.EXPIRED);
        }
    }

    private void endSession(Failure failure) {
        forgetSession();
        table.fail(failure, call -> !call.isRepeatable());
    }

    /** Forgetting the key is what keeps the session from ever being resumed. */
    private void forgetSession() {
        if (session != null) {
            session.end();
        }
        session = null;
        key = "";
        sessionStartsAt = table.nextId();
        sessionsEnded++;
    }

    /** No member has served for too long. Only subscriptions wait on. */
    void giveUp(Failure failure) {
        table.fail(failure, call -> !(call instanceof Feed));
    }

    /** A member has answered the first message, which was sent at {@code asked}. No session is null. */
    void attach(SessionInfo info, long asked) {
        if (info != null) {
            long deadline = asked + toNanos(info.getValidity().getValidForMs());
            if (session == null) {
                Duration timeout = Duration.ofNanos(toNanos(info.getTimeoutMs()));
                session = new Session(clock, info.getId(), timeout, deadline);
            }
            session.renew(deadline);
            key = info.getKey();
        }
        table.rewind();
    }

    /** The stream is over. */
    void detach(Failure failure) {
        if (session == null) {
            // With no session to recognise it, a second copy of a write would apply again.
            table.fail(failure, call -> table.wasSent(call) && !call.isRepeatable());
        } else if (failure.is(ErrorKind.SESSION_EXPIRED)) {
            endSession(failure);
        }
        for (Call call : table.calls()) {
            if (call instanceof HoldCall hold) {
                hold.suspend();
            }
        }
    }

    void renew(long sent, int validForMs) {
        if (session != null) {
            session.renew(sent + toNanos(validForMs));
        }
    }

    void receive(List<Reply> replies) {
        Failure expiry = null;
        for (Reply reply : replies) {
            if (session != null && reply.getFailure().getReason().equals(ErrorKind.SESSION_EXPIRED.name())) {
                // Before anyone is woken, so that no hold of the session still looks held.
                session.end();
                expiry = Failure.of(reply.getFailure());
            }
        }
        for (Reply reply : replies) {
            table.receive(reply, session);
        }
        if (expiry != null) {
            endSession(expiry);
        }
    }

    private static long toNanos(int unsignedMilliseconds) {
        return TimeUnit.MILLISECONDS.toNanos(Integer.toUnsignedLong(unsignedMilliseconds));
    }
}
