package latchd;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import latchd.engine.Background;
import latchd.engine.Failure;

/** Keeps a cache up to date from a subscription, on a thread of its own, and tells its listeners. */
final class Follower<T> {
    /** Why it no longer follows. */
    final CompletableFuture<LatchdException> ended = new CompletableFuture<>();
    final List<Consumer<T>> listeners = new CopyOnWriteArrayList<>();

    /** Applies the first update before it returns. */
    <U> void start(Subscription<U> updates, Consumer<U> apply) {
        apply.accept(updates.next());
        Background.EXECUTOR.execute(() -> {
            try (updates) {
                while (true) {
                    apply.accept(updates.next());
                }
            } catch (LatchdException error) {
                if (error.kind() != ErrorKind.CLOSED) {
                    Background.warn("a cache is no longer kept up to date: " + error.getMessage());
                }
                ended.complete(error);
            } catch (RuntimeException | Error error) {
                String message = "a cache is no longer kept up to date: " + error;
                ended.complete(Failure.rejected(ErrorKind.CLOSED, message).toException());
                Background.warn(message);
            }
        });
    }

    /** {@link #ended}, for a user's callbacks. */
    CompletionStage<LatchdException> failed() {
        return new Signal<>(ended, error -> error, Background.EXECUTOR).stage();
    }

    void announce(T update) {
        for (Consumer<T> listener : listeners) {
            try {
                listener.accept(update);
            } catch (Throwable error) {
                Background.warn("a cache's listener failed: " + error);
            }
        }
    }
}
