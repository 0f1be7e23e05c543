package latchd.engine;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedTransferQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import latchd.ErrorKind;
import latchd.Outcome;
import latchd.v1.SessionOuterClass;
import latchd.v1.SessionOuterClass.Reply;

/** A subscription's call: its unread items, and where it resumes. It has one consumer. */
public final class Feed extends Call {
    /** With this much unread, the server is told to stop until the consumer has caught up. */
    private static final long MAX_UNREAD_BYTES = 8 << 20;
    /** The most that one state or one change may take. */
    private static final long MAX_UNFINISHED_BYTES = 1 << 30;
    private static final int ITEM_OVERHEAD = 96;

    private sealed interface Delivery {}

    private record Item(ByteString bytes) implements Delivery {}

    /** The call was dropped because the consumer lagged. */
    private record Paused() implements Delivery {}

    private record End(Failure failure) implements Delivery {}

    private final Engine engine;
    private final BlockingQueue<Delivery> deliveries = new LinkedTransferQueue<>();
    private final AtomicLong unreadBytes = new AtomicLong();
    /** Items that a resumed call would send again, so they wait for the one with a zxid. */
    private final List<Item> unfinished = new ArrayList<>();
    private long unfinishedBytes;
    private long resumeAfter;
    private volatile boolean isOver;

    Feed(Engine engine, String method, Message request) {
        super(method, request.toByteString());
        this.engine = engine;
        // A resumed one may have nothing to say, and must not hold the window back.
        this.needsFirstReply = false;
    }

    /** The next item, or null if none came in time or the feed {@link #isOver}. It throws a failure once. */
    public ByteString poll(long nanoseconds) {
        long start = System.nanoTime();
        while (!isOver) {
            switch (take(nanoseconds - (System.nanoTime() - start))) {
                case null -> {
                    return null;
                }
                case Item item -> {
                    unreadBytes.addAndGet(-cost(item));
                    return item.bytes;
                }
                case Paused _ -> engine.submit(this);
                case End(Failure failure) -> {
                    isOver = true;
                    if (failure != null) {
                        throw failure.toException();
                    }
                }
            }
        }
        return null;
    }

    public boolean isOver() {
        return isOver;
    }

    /** Any thread may call this, which also wakes the consumer. */
    public void close() {
        isOver = true;
        deliveries.clear();
        deliveries.add(new End(null));
        engine.unsubscribe(this);
    }

    private Delivery take(long nanoseconds) {
        try {
            return deliveries.poll(nanoseconds, TimeUnit.NANOSECONDS);
        } catch (InterruptedException _) {
            throw Failure.interrupted(Outcome.NOT_APPLIED);
        }
    }

    @Override
    boolean isRepeatable() {
        return true;
    }

    @Override
    After receive(Reply reply, Session session) {
        if (reply.getKind() == Reply.Kind.LAST) {
            deliver();
            deliveries.add(new End(null));
            return After.OVER;
        }
        var item = new Item(reply.getResponse());
        unfinished.add(item);
        unfinishedBytes += cost(item);
        if (unfinishedBytes > MAX_UNFINISHED_BYTES) {
            fail(Failure.rejected(ErrorKind.TOO_LARGE, "the watched state is over 1 GiB: watch less"));
            return After.UNWANTED;
        }
        if (reply.getZxid() != 0) {
            resumeAfter = reply.getZxid();
            if (deliver() > MAX_UNREAD_BYTES) {
                deliveries.add(new Paused());
                return After.UNWANTED;
            }
        }
        return After.OPEN;
    }

    @Override
    void fail(Failure failure) {
        forgetUnfinished();
        deliveries.add(new End(failure));
    }

    @Override
    void rewind() {
        forgetUnfinished();
    }

    @Override
    SessionOuterClass.Call.Builder toWire() {
        return super.toWire().setResumeAfter(resumeAfter);
    }

    /** Returns how much was unread before. */
    private long deliver() {
        long unread = unreadBytes.getAndAdd(unfinishedBytes);
        deliveries.addAll(unfinished);
        forgetUnfinished();
        return unread;
    }

    private void forgetUnfinished() {
        unfinished.clear();
        unfinishedBytes = 0;
    }

    private static long cost(Item item) {
        return item.bytes.size() + ITEM_OVERHEAD;
    }
}
