package latchd;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import latchd.engine.Background;

/** Passes an event of the engine on to a user's callbacks, on a thread that may run them. */
final class Signal<E, T> {
    private final CompletableFuture<E> event;
    private final Function<E, T> convert;
    private volatile CompletionStage<T> shared;

    Signal(CompletableFuture<E> event, Function<E, T> convert) {
        this.event = event;
        this.convert = convert;
    }

    /** Callers share one stage, so that asking often costs no memory. None can cancel it for the others. */
    CompletionStage<T> stage() {
        if (event.isDone()) {
            return CompletableFuture.completedStage(convert.apply(event.join()));
        }
        if (shared == null) {
            shared = event.thenApplyAsync(convert, Background.EXECUTOR).minimalCompletionStage();
        }
        return shared;
    }
}
