package latchd.engine;

import java.util.ArrayDeque;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.TreeMap;
import java.util.function.Predicate;
import latchd.Outcome;
import latchd.v1.SessionOuterClass.Calls;
import latchd.v1.SessionOuterClass.Reply;

/** The calls that are not over, by id, and which of them this stream has yet to carry. */
final class Table {
    /** A message may have 4 MiB. This leaves room for its other fields. */
    static final int MAX_CALL_BYTES = (4 << 20) - (16 << 10);
    /** The server keeps so many results, counted from the oldest call without a reply. */
    static final int WINDOW = 4096;

    /** More than a call's id, method name and framing can take. */
    private static final int CALL_OVERHEAD = 128;
    /** A message stops growing here, so that the server can start on it. */
    private static final int BATCH_BYTES = 256 << 10;
    private static final int UNSUBSCRIBES_PER_MESSAGE = 1024;

    private final TreeMap<Long, Call> calls = new TreeMap<>();
    private final Queue<Long> unsubscribes = new ArrayDeque<>();
    private long nextId = 1;
    /** Every lower id has had its first reply, or needs none. */
    private long answeredBelow = 1;
    /** The next id to send on this stream. */
    private long cursor = 1;
    /** No id from here on was ever sent. */
    private long sentBelow = 1;

    long nextId() {
        return nextId;
    }

    long backlog() {
        return nextId - answeredBelow;
    }

    boolean wasSent(Call call) {
        return call.id < sentBelow;
    }

    Collection<Call> calls() {
        return calls.values();
    }

    void insert(Call call) {
        call.id = nextId++;
        calls.put(call.id, call);
        advance();
    }

    boolean remove(Call call) {
        boolean wasThere = calls.remove(call.id) != null;
        advance();
        return wasThere;
    }

    void unsubscribe(Feed feed) {
        if (remove(feed) && feed.id < cursor) {
            unsubscribes.add(feed.id);
        }
    }

    void receive(Reply reply, Session session) {
        Call call = calls.get(reply.getId());
        if (call == null) {
            return;
        }
        call.needsFirstReply = false;
        if (reply.hasFailure()) {
            remove(call);
            call.fail(Failure.of(reply.getFailure()));
            return;
        }
        switch (call.receive(reply, session)) {
            case OPEN -> advance();
            case OVER -> remove(call);
            case UNWANTED -> unsubscribe((Feed) call);
        }
    }

    /** A new stream carries everything again, in order of id. */
    void rewind() {
        cursor = 0;
        unsubscribes.clear();
        calls.values().forEach(Call::rewind);
    }

    /** Ends the calls that {@code doomed} picks, each with the outcome that is known of it. */
    void fail(Failure failure, Predicate<Call> doomed) {
        for (Call call : List.copyOf(calls.values())) {
            if (doomed.test(call)) {
                remove(call);
                boolean mayHaveApplied = wasSent(call) && !call.isRepeatable();
                call.fail(failure.withOutcome(mayHaveApplied ? Outcome.UNKNOWN : Outcome.NOT_APPLIED));
            }
        }
    }

    boolean hasUnsent() {
        return nextUnsent() != null || !unsubscribes.isEmpty();
    }

    /** All that is queued and fits in one message. */
    Calls.Builder nextBatch() {
        Calls.Builder batch = Calls.newBuilder().setAnsweredBelow(answeredBelow);
        int bytes = 0;
        for (Call call = nextUnsent(); call != null; call = nextUnsent()) {
            bytes += call.request.size() + CALL_OVERHEAD;
            if (bytes > BATCH_BYTES && batch.getCallsCount() > 0) {
                break;
            }
            batch.addCalls(call.toWire());
            cursor = call.id + 1;
        }
        sentBelow = Math.max(sentBelow, cursor);
        while (!unsubscribes.isEmpty() && batch.getUnsubscribeCount() < UNSUBSCRIBES_PER_MESSAGE) {
            batch.addUnsubscribe(unsubscribes.remove());
        }
        return batch;
    }

    private Call nextUnsent() {
        var next = calls.ceilingEntry(cursor);
        return next == null || next.getKey() >= answeredBelow + WINDOW ? null : next.getValue();
    }

    private void advance() {
        while (answeredBelow < nextId) {
            Call oldest = calls.get(answeredBelow);
            if (oldest != null && oldest.needsFirstReply) {
                return;
            }
            answeredBelow++;
        }
    }
}
