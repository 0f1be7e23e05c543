package latchd.engine;

import com.google.protobuf.Message;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import latchd.ErrorKind;
import latchd.HoldState;

/** A hold that is taken again in each new session. It needs no thread. */
public final class Kept {
    public static final long RETRY_PAUSE_MS = 100;

    /** A loss that is someone's decision, which taking the hold again would undo. */
    public final CompletableFuture<Failure> lost = new CompletableFuture<>();

    private final Engine engine;
    private final Supplier<Message> request;
    private volatile HoldCall current;
    private volatile boolean isReleased;

    /** Takes over a hold that was granted. {@code request} runs on the event loop. */
    public Kept(Engine engine, HoldCall granted, Supplier<Message> request) {
        this.engine = engine;
        this.request = request;
        follow(granted);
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
        if (!canRecover(call, failure)) {
            lost.complete(failure);
            return;
        }
        engine.postAfter(call.grant() == null ? RETRY_PAUSE_MS : 0, () -> {
            if (!isReleased) {
                follow(engine.hold(call.method, request.get()));
            }
        });
    }

    private static boolean canRecover(HoldCall call, Failure failure) {
        return call.grant() == null ? failure.isPassing() : failure.is(ErrorKind.SESSION_EXPIRED);
    }
}
