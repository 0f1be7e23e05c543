package latchd;

import latchd.v1.CounterOuterClass.AddRequest;
import latchd.v1.CounterOuterClass.CounterChange;
import latchd.v1.CounterOuterClass.CounterValue;
import latchd.v1.CounterOuterClass.GetCounterRequest;
import latchd.v1.CounterOuterClass.SetCounterRequest;
import latchd.v1.CounterOuterClass.WatchCounterRequest;

/** A signed 64-bit number that starts at 0, by its path. Its writes take an ACL and a fence as options. */
public final class Counter {
    private static final Decoder<Long> VALUE = bytes -> CounterValue.parseFrom(bytes).getValue();
    private static final Decoder<Long> BEFORE = bytes -> CounterChange.parseFrom(bytes).getBefore();

    private final Caller caller;
    private final String path;

    Counter(Caller caller, String path) {
        this.caller = caller;
        this.path = path;
    }

    /** Reads the value. Its option is local. */
    public long get(Option... options) {
        return caller.read("Counter/Get", GetCounterRequest.newBuilder().setPath(path), VALUE, options);
    }

    /** Adds to it, and gives the new value. */
    public long add(long delta, Option... options) {
        return sendAdd(delta, options).await();
    }

    /** Sends an addition now, to be awaited later, as {@link Tree#send} does. */
    public Pending<Long> sendAdd(long delta, Option... options) {
        var request = AddRequest.newBuilder().setPath(path).setDelta(delta);
        Decoder<Long> after = bytes -> CounterChange.parseFrom(bytes).getAfter();
        return caller.send(Op.write("Counter/Add", request, after, options));
    }

    /** Sets it, and gives the value before. */
    public long set(long value, Option... options) {
        var request = SetCounterRequest.newBuilder().setPath(path).setValue(value);
        return caller.write("Counter/Set", request, BEFORE, options);
    }

    /** Sets it only if it is {@code expected}, and gives whether it was. */
    public boolean compareAndSet(long expected, long value, Option... options) {
        return compareAndExchange(expected, value, options) == expected;
    }

    /** The same, but gives the value before. */
    public long compareAndExchange(long expected, long value, Option... options) {
        var request = SetCounterRequest.newBuilder().setPath(path).setValue(value).setExpected(expected);
        return caller.write("Counter/Set", request, BEFORE, options);
    }

    /** The present value, then each change. */
    public Subscription<Long> watch() {
        return caller.subscribe("Counter/Watch", WatchCounterRequest.newBuilder().setPath(path), VALUE);
    }
}
