package latchd;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import latchd.engine.Engine;
import latchd.engine.HoldCall;
import latchd.v1.QueueOuterClass.AcknowledgeRequest;

/** An item that was taken from a queue. Closing it puts the item back, unless it was acknowledged. */
public final class Delivery extends Hold implements Data {
    private final Queue.Item item;

    Delivery(Engine engine, HoldCall call, Queue.Item item) {
        super(engine, call);
        this.item = item;
    }

    /** The item. */
    public Queue.Item item() {
        return item;
    }

    @Override
    public ByteString data() {
        return item.data();
    }

    /** Deletes the item. If this fails, another consumer may get it. */
    public void acknowledge() {
        if (!end(() -> engine.release(call, "Queue/Acknowledge", Delivery::acknowledgement))) {
            check();
        }
    }

    private static Message acknowledgement(long hold) {
        return AcknowledgeRequest.newBuilder().setHold(hold).build();
    }
}
