package latchd;

import latchd.engine.HoldCall;
import latchd.v1.BarrierOuterClass.AwaitOthersRequest;

/** A round of a double barrier that this member is in. Closing it leaves without waiting for the others. */
public final class Round extends Hold {
    private final Caller caller;
    private final AwaitOthersRequest others;

    Round(Caller caller, HoldCall call, String path, long round) {
        super(caller.engine(), call);
        this.caller = caller;
        this.others = AwaitOthersRequest.newBuilder().setPath(path).setRound(round).build();
    }

    /** Leaves, and waits until all members have left or died. */
    public void leave() {
        close();
        new Barrier.Waiting(caller, "DoubleBarrier/AwaitOthers", others.toBuilder()).passed();
    }
}
