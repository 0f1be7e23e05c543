package latchd.engine;

import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;

/** Tells holders of their losses in the background, and knows which are still being told. */
public final class Losses implements Executor {
    private final Set<CompletableFuture<Void>> underWay = ConcurrentHashMap.newKeySet();

    Losses() {}

    @Override
    public void execute(Runnable tell) {
        var told = CompletableFuture.runAsync(tell, Background.EXECUTOR);
        underWay.add(told);
        told.whenComplete((_, _) -> underWay.remove(told));
    }

    /** Completes when all that are under way now have been told, and their callbacks have returned. */
    CompletableFuture<Void> told() {
        return CompletableFuture.allOf(underWay.toArray(CompletableFuture<?>[]::new));
    }
}
