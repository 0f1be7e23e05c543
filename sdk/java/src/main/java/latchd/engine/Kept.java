package latchd.engine;

import com.google.protobuf.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import latchd.ErrorKind;
import latchd.HoldState;
import latchd.Outcome;
import latchd.engine.UnaryCall.Repeat;

/** A hold that is taken again in each new session. It needs no thread. */
public final class Kept {
    public static final long RETRY_PAUSE_MS = 100;
    private static final long PAUSE_AFTER_REFUSAL_MS = 1000;

    /** A loss that is someone's decision, which taking the hold again would undo. */
    public final CompletableFuture<Failure> lost = new CompletableFuture<>();

    private final Engine engine;
    private final boolean persists;
    /** The edits whose writes have no answer yet. Only the event loop uses it. */
    private final List<UnaryOperator<Message>> unanswered = new ArrayList<>();
    private volatile Message request;
    private volatile HoldCall current;
    private volatile boolean isReleased;

    /** Takes over a hold that was granted. If it {@code persists}, no removal or refusal ends it. */
    public Kept(Engine engine, HoldCall granted, Message request, boolean persists) {
        this.engine = engine;
        this.persists = persists;
        this.request = request;
        follow(granted);
    }

    /** What it is taken again with, but for writes that have no answer yet. */
    public Message request() {
        return request;
    }

    /** Changes the request for later sessions. {@code edit} runs on the event loop. */
    public void edit(UnaryOperator<Message> edit) {
        engine.post(() -> request = edit.apply(request));
    }

    /**
     * Sends a write, and makes the same change to the request. That counts from now on, whether or not anyone
     * waits, unless the answer says that the write did not apply.
     */
    public CompletableFuture<Answer> update(String method, Message write, UnaryOperator<Message> edit) {
        var answer = new CompletableFuture<Answer>();
        engine.post(() -> {
            unanswered.add(edit);
            engine.call(method, write, Repeat.IN_SESSION).thenAccept(written -> {
                unanswered.remove(edit);
                if (written.failure() == null || written.failure().outcome() == Outcome.UNKNOWN) {
                    request = edit.apply(request);
                }
                answer.complete(written);
            });
            // A request that waits would make the node as it was before this write.
            if (persists && !current.settled.isDone() && !isReleased) {
                engine.release(current);
                askAgain();
            }
        });
        return answer;
    }

    /** Suspended also covers the time between two sessions. */
    public HoldState state() {
        if (failure() != null) {
            return HoldState.LOST;
        }
        if (isReleased) {
            return HoldState.RELEASED;
        }
        HoldCall call = current;
        return call.grant() != null && call.state() == HoldState.HELD ? HoldState.HELD : HoldState.SUSPENDED;
    }

    /** Why it is lost for good, or null. */
    public Failure failure() {
        HoldCall call = current;
        Failure failure = call.failure();
        return lost.getNow(failure == null || canRecover(call, failure) ? null : failure);
    }

    /** The answer is a failure if it was lost for good. */
    public CompletableFuture<Answer> release() {
        var answer = new CompletableFuture<Answer>();
        engine.post(() -> {
            HoldCall call = current;
            isReleased = true;
            engine.release(call).thenAccept(released -> {
                // What went with its session is as good as released.
                boolean isGone = call.failure() != null && canRecover(call, call.failure());
                answer.complete(isGone ? Answer.DONE : released);
            });
        });
        return answer;
    }

    private void follow(HoldCall call) {
        current = call;
        call.failed.thenAccept(failure -> engine.post(() -> recover(call, failure)));
    }

    private void recover(HoldCall call, Failure failure) {
        engine.release(call);
        if (call != current) {
            // An update has made the request anew meanwhile.
            return;
        }
        if (!canRecover(call, failure)) {
            lost.complete(failure);
            return;
        }
        boolean wasRefused = call.grant() == null && !failure.isPassing();
        if (wasRefused) {
            Background.warn("cannot create a kept node again yet: " + failure.message());
        }
        long pause = wasRefused ? PAUSE_AFTER_REFUSAL_MS : call.grant() == null ? RETRY_PAUSE_MS : 0;
        engine.postAfter(pause, this::askAgain);
    }

    private void askAgain() {
        if (!isReleased) {
            Message latest = request;
            for (UnaryOperator<Message> edit : unanswered) {
                latest = edit.apply(latest);
            }
            follow(engine.hold(current.method, latest));
        }
    }

    private boolean canRecover(HoldCall call, Failure failure) {
        if (persists) {
            return !failure.is(ErrorKind.CLOSED);
        }
        return call.grant() == null ? failure.isPassing() : failure.is(ErrorKind.SESSION_EXPIRED);
    }
}
