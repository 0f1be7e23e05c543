package latchd;

import latchd.v1.BarrierOuterClass.EnterRequest;
import latchd.v1.BarrierOuterClass.Entered;

/** Lets a group start together and finish together. */
public final class DoubleBarrier {
    private final Caller caller;
    private final String path;
    private final int size;

    DoubleBarrier(Caller caller, String path, int size) {
        this.caller = caller;
        this.path = path;
        this.size = size;
    }

    /**
     * Waits until enough members have entered. One that is interrupted or times out no longer counts.
     *
     * @param options maxWait, label, an ACL
     */
    public Round enter(Option... options) {
        return request(options).granted();
    }

    /** Enters now, to wait for the others later. */
    public Ticket<Round> request(Option... options) {
        return caller.hold(
                "DoubleBarrier/Enter",
                EnterRequest.newBuilder().setPath(path).setSize(size),
                call -> bytes -> new Round(caller, call, path, Entered.parseFrom(bytes).getRound()),
                options);
    }
}
