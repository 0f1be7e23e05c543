package latchd;

import java.util.List;
import java.util.Optional;
import latchd.v1.TreeOuterClass.WatchOnceRequest;
import latchd.v1.TreeOuterClass.WatchOnceResponse;

/** A node as it was when a one-shot watch was set on it. Close it unless the change has come. */
public final class WatchOnce implements AutoCloseable {
    private final Subscription<WatchOnceResponse> messages;
    private final WatchOnceResponse first;

    WatchOnce(Caller caller, WatchOnceRequest.Builder request) {
        messages = caller.subscribe("Tree/WatchOnce", request, WatchOnceResponse::parseFrom);
        first = messages.next();
    }

    /** The node, if there was one. */
    public Optional<Node> node() {
        var data = first.hasData() ? first.getData() : null;
        return first.hasStat() ? Optional.of(new Node(data, Stat.of(first.getStat()))) : Optional.empty();
    }

    /** Its children, if they are what is watched. */
    public List<String> children() {
        return first.getChildrenList();
    }

    /** Waits for the first change since. Only one call gets it. */
    public Event changed() {
        while (true) {
            WatchOnceResponse message = messages.next();
            if (message.hasEvent()) {
                return Event.of(message.getEvent());
            }
        }
    }

    @Override
    public void close() {
        messages.close();
    }
}
