package latchd;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletionStage;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import latchd.engine.Failure;

/**
 * A node and all below it, kept up to date in the background until it is closed. It always shows a state that
 * the tree really had, and never goes back. Through an outage it has the last one.
 *
 * <p>Each stat is as of the node's own last change, so it says nothing of children that came or went since.
 */
public final class TreeCache implements AutoCloseable {
    /** Guarded by itself. */
    private final NavigableMap<String, Node> nodes = new TreeMap<>();
    private final Follower<List<Event>> follower = new Follower<>();
    private final Subscription<Changes> watch;

    TreeCache(Subscription<Changes> watch) {
        this.watch = watch;
        follower.ended.thenRun(this::wakeWaiters);
        follower.start(watch, this::update);
    }

    /** The node at this absolute path. */
    public Optional<Node> get(String path) {
        return read(all -> Optional.ofNullable(all.get(path)));
    }

    /** The names of a node's children, in order. */
    public List<String> children(String path) {
        String prefix = path.endsWith("/") ? path : path + "/";
        return read(all -> all.tailMap(prefix, false).keySet().stream()
                .takeWhile(below -> below.startsWith(prefix))
                .map(below -> below.substring(prefix.length()))
                .filter(name -> !name.contains("/"))
                .toList());
    }

    /** Looks at all nodes as they are at one moment, by absolute path. The map must not be kept. */
    public <T> T read(Function<NavigableMap<String, Node>, T> look) {
        synchronized (nodes) {
            return look.apply(Collections.unmodifiableNavigableMap(nodes));
        }
    }

    /** Waits until the nodes meet a condition. */
    public void waitFor(Predicate<NavigableMap<String, Node>> condition) {
        synchronized (nodes) {
            while (!read(condition::test)) {
                LatchdException end = follower.ended.getNow(null);
                if (end != null) {
                    throw new LatchdException(end.reason(), end.outcome(), end.getMessage());
                }
                try {
                    nodes.wait();
                } catch (InterruptedException _) {
                    throw Failure.interrupted(Outcome.NOT_APPLIED);
                }
            }
        }
    }

    /**
     * Calls back with the events of each later update, on the cache's thread, so a slow listener holds the
     * cache back. After a gap, the events are the differences between the two states.
     */
    public void onUpdate(Consumer<List<Event>> listener) {
        follower.listeners.add(listener);
    }

    /** Completes when the cache can no longer follow, as when it is closed or the client has lost READ. */
    public CompletionStage<LatchdException> failed() {
        return follower.failed();
    }

    @Override
    public void close() {
        watch.close();
    }

    private void update(Changes changes) {
        List<Event> events;
        synchronized (nodes) {
            events = apply(nodes, changes);
        }
        wakeWaiters();
        if (!events.isEmpty()) {
            follower.announce(events);
        }
    }

    private void wakeWaiters() {
        synchronized (nodes) {
            nodes.notifyAll();
        }
    }

    /** Gives what has changed. */
    static List<Event> apply(NavigableMap<String, Node> nodes, Changes changes) {
        NavigableMap<String, Node> before = new TreeMap<>();
        if (changes.reset()) {
            before.putAll(nodes);
            nodes.clear();
        }
        List<Event> events = new ArrayList<>();
        for (Event event : changes.events()) {
            Stat stat = event.stat();
            if (stat == null) {
                if (nodes.remove(event.path()) != null) {
                    events.add(event);
                }
                continue;
            }
            nodes.put(event.path(), new Node(event.data(), stat));
            Node known = before.remove(event.path());
            if (known == null) {
                events.add(event);
            } else if (known.stat().mzxid() != stat.mzxid() || known.stat().aversion() != stat.aversion()) {
                events.add(new Event(Event.Kind.CHANGED, event.path(), event.data(), stat));
            }
        }
        var gone = before.descendingKeySet().stream()
                .map(path -> new Event(Event.Kind.DELETED, path, null, null));
        events.addAll(0, gone.toList());
        return Collections.unmodifiableList(events);
    }
}
