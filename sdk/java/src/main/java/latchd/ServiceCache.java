package latchd;

import java.util.SortedMap;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;

/** A service's instances, kept up to date until it is closed. Through an outage it has the last good list. */
public final class ServiceCache implements AutoCloseable {
    private final Follower<Roster<Instance>> follower = new Follower<>();
    private final Subscription<Roster<Instance>> watch;
    private volatile SortedMap<String, Instance> instances;

    ServiceCache(Subscription<Roster<Instance>> watch) {
        this.watch = watch;
        follower.start(watch, roster -> {
            instances = roster.all();
            follower.announce(roster);
        });
    }

    /** By id. It never waits. */
    public SortedMap<String, Instance> instances() {
        return instances;
    }

    /** Calls back after each later change, on the cache's thread, so a slow listener holds the cache back. */
    public void onUpdate(Consumer<Roster<Instance>> listener) {
        follower.listeners.add(listener);
    }

    /** Completes when the cache can no longer follow, as when it or its client is closed. */
    public CompletionStage<LatchdException> failed() {
        return follower.failed();
    }

    @Override
    public void close() {
        watch.close();
    }
}
