package latchd;

import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import latchd.engine.Background;

/** Passes an event of the engine on to a user's callbacks, on a thread that may run them. */
final class Signal<E, T> {
    private final CompletableFuture<E> event;
    private final Function<E, T> convert;
    private volatile CompletableFuture<T> shared;

    Signal(CompletableFuture<E> event, Function<E, T> convert) {
        this.event = event;
        this.convert = convert;
    }

    /** Callers share one future, so that asking often costs no memory, until one of them completes it. */
    CompletableFuture<T> future() {
        if (event.isDone()) {
            return CompletableFuture.completedFuture(convert.apply(event.join()));
        }
        CompletableFuture<T> future = shared;
        if (future == null || future.isDone()) {
            future = event.thenApplyAsync(convert, Background.EXECUTOR);
            shared = future;
        }
        return future;
    }
}
