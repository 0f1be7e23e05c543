package latchd;

import com.google.protobuf.ByteString;
import latchd.v1.TreeOuterClass;

/** A change of one node. For a deletion, {@code data} and {@code stat} are null. */
public record Event(Kind kind, String path, ByteString data, Stat stat) implements Data {
    /** What happened. */
    public enum Kind {
        /** The node is new, or is part of a fresh state. */
        CREATED,
        /** It was written. */
        CHANGED,
        /** It is gone. */
        DELETED,
        /** A child came or went. Only {@link Tree#watchChildrenOnce} tells of this. */
        CHILDREN_CHANGED
    }

    static Event of(TreeOuterClass.Event event) {
        return new Event(
                Kind.valueOf(event.getKind().name()),
                event.getPath(),
                event.hasData() ? event.getData() : null,
                event.hasStat() ? Stat.of(event.getStat()) : null);
    }
}
