package latchd;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Function;

/** Passes an event of the engine on to a user's callbacks, on a thread that may run them. */
final class Signal<E, T> {
    private final CompletableFuture<E> event;
    private final Function<E, T> convert;
    private final Executor threads;

    Signal(CompletableFuture<E> event, Function<E, T> convert, Executor threads) {
        this.event = event;
        this.convert = convert;
        this.threads = threads;
    }

    /** Each caller's stage completes on a thread of its own, so that none can delay or cancel another's. */
    CompletionStage<T> stage() {
        if (event.isDone()) {
            return CompletableFuture.completedStage(convert.apply(event.join()));
        }
        var stage = new CompletableFuture<T>();
        event.thenAcceptAsync(value -> stage.complete(convert.apply(value)), threads);
        return stage.minimalCompletionStage();
    }
}
