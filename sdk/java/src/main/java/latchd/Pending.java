package latchd;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import latchd.engine.Answer;
import latchd.engine.Waits;

/** A call that is on its way. It goes on whether or not anyone waits for it. */
public final class Pending<T> {
    private static final Executor VIRTUAL_THREADS = Thread::startVirtualThread;

    private final CompletableFuture<Answer> answer;
    private final Decoder<T> decoder;
    private final Outcome ifAbandoned;

    Pending(CompletableFuture<Answer> answer, Decoder<T> decoder, Outcome ifAbandoned) {
        this.answer = answer;
        this.decoder = decoder;
        this.ifAbandoned = ifAbandoned;
    }

    /** Waits for the result. After an interrupt, a write applies once or not at all. */
    public T await() {
        return decode(Waits.await(answer, ifAbandoned));
    }

    /** The result as a future, which completes on a virtual thread of its own. */
    public CompletableFuture<T> toFuture() {
        return answer.thenApplyAsync(this::decode, VIRTUAL_THREADS);
    }

    private T decode(Answer answered) {
        return decoder.decode(answered.orThrow());
    }
}
