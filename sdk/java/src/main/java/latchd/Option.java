package latchd;

import java.time.Duration;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import latchd.engine.Failure;
import latchd.v1.TreeOuterClass.Lifetime;
import latchd.v1.Types.Consistency;

/**
 * An option of a call. Each method names those that it takes, and refuses others with {@code BAD_ARGUMENT}
 * before anything is sent. A {@link Fence} is an option of every write that it can guard, and an {@link Acl}
 * of every call that creates nodes.
 */
public sealed interface Option permits Fields, Fence, Acl {
    /** The node goes when the session ends. */
    static Option ephemeral() {
        return Fields.of("ephemeral", "lifetime", Lifetime.EPHEMERAL);
    }

    /** The node goes soon after its last child does. */
    static Option container() {
        return Fields.of("container", "lifetime", Lifetime.CONTAINER);
    }

    /** The node goes once it has no children and has not been changed for this long. */
    static Option ttl(Duration ttl) {
        return new Fields("ttl", Map.of("lifetime", Lifetime.TTL, "ttl_ms", milliseconds("ttl", ttl)));
    }

    /** Appends ten digits to the node's name, counted by the parent. */
    static Option sequential() {
        return Fields.of("sequential", "sequential", true);
    }

    /** Also creates missing parents. */
    static Option parents() {
        return Fields.of("parents", "parents", true);
    }

    /** Deleting the node then needs WRITE or DELETE on the node itself, as for a recipe's node. */
    static Option guarded() {
        return Fields.of("guarded", "guarded", true);
    }

    /** Writes only if the node has this version, or for an ACL this aversion. */
    static Option version(int version) {
        return Fields.of("version", "version", version);
    }

    /** Also deletes, lists or watches everything below the node. */
    static Option recursive() {
        return Fields.of("recursive", "recursive", true);
    }

    /** Reads what the member has without asking the leader, so it may miss others' latest writes. */
    static Option local() {
        return Fields.of("local", "consistency", Consistency.LOCAL);
    }

    /** The most names in a page, up to 10,000. */
    static Option limit(int limit) {
        return Fields.of("limit", "limit", atLeast(1, "limit", limit));
    }

    /** Goes on from the {@link Listing#next} of the page before. */
    static Option after(String next) {
        return Fields.of("after", "after", next);
    }

    /** Starts a watch with the changes since this zxid, or with a reset if the server no longer has them. */
    static Option afterZxid(long zxid) {
        return Fields.of("afterZxid", "after_zxid", zxid);
    }

    /** Leaves the present state out of a watch: its first update has no events. */
    static Option changesOnly() {
        return Fields.of("changesOnly", "changes_only", true);
    }

    /** Fails with {@code NOT_ACQUIRED} after waiting this long. With zero or less, it only tries. */
    static Option maxWait(Duration wait) {
        return Fields.of("maxWait", "wait_ms", wait.isNegative() ? 0 : milliseconds("maxWait", wait));
    }

    /** Acquires with the same owner on one client re-enter. The lock is free once all are released. */
    static Option owner(String owner) {
        return Fields.of("owner", "owner", owner);
    }

    /** Tells those who inspect the lock who this is. */
    static Option label(String label) {
        return Fields.of("label", "label", label);
    }

    /**
     * A lock or a latch stays unowned this long if its holder's session expires, for a resource that cannot
     * check a token. A queue's item is kept from consumers for this long.
     */
    static Option delay(Duration delay) {
        return Fields.of("delay", "delay_ms", milliseconds("delay", delay));
    }

    /** Takes this many of a semaphore's permits, all at once or none. */
    static Option permits(int permits) {
        return Fields.of("permits", "permits", atLeast(1, "permits", permits));
    }

    /** An item with a higher one goes first. The default is 0. */
    static Option priority(int priority) {
        return Fields.of("priority", "priority", atLeast(0, "priority", priority));
    }

    /** Fails with {@code QUEUE_FULL} if the queue has this many items, delayed and taken ones included. */
    static Option bound(int bound) {
        return Fields.of("bound", "bound", atLeast(1, "bound", bound));
    }

    /** Changes a config only if this is its present revision. 0 means that it has no value yet. */
    static Option ifRevision(int revision) {
        return Fields.of("ifRevision", "expected_revision", revision);
    }

    /** Says why a config changes, in up to 1 KiB. It is kept with the revision. */
    static Option message(String text) {
        return Fields.of("message", "message", text);
    }

    private static int atLeast(int least, String name, int value) {
        return Fields.atLeast(least, name, value);
    }

    /** Rounded up, since a wait of 0 would only try. */
    private static long milliseconds(String name, Duration time) {
        if (time.isNegative()) {
            throw Failure.badArgument(name + " must not be negative");
        }
        return Math.ceilDiv(TimeUnit.NANOSECONDS.convert(time), 1_000_000);
    }
}
