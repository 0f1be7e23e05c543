package latchd;

import com.google.protobuf.ByteString;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.Optional;
import latchd.v1.QueueOuterClass;
import latchd.v1.QueueOuterClass.CountItemsRequest;
import latchd.v1.QueueOuterClass.ItemCounts;
import latchd.v1.QueueOuterClass.PopRequest;
import latchd.v1.QueueOuterClass.PopResponse;
import latchd.v1.QueueOuterClass.PutRequest;
import latchd.v1.QueueOuterClass.TakeRequest;

/** A queue, by its path. Items go out by priority, and then in the order in which they became ready. */
public final class Queue {
    private static final Decoder<Item> ITEM = bytes -> Item.of(QueueOuterClass.Item.parseFrom(bytes));

    private final Caller caller;
    private final String path;

    /** An item: its data, when it was put, and how often it was taken before and came back. */
    public record Item(ByteString data, Instant put, int returns) implements Data {
        static Item of(QueueOuterClass.Item item) {
            return new Item(item.getData(), Instant.ofEpochMilli(item.getPutMs()), item.getReturns());
        }
    }

    /** How many items a queue has of each kind, and how many consumers wait. */
    public record Counts(long ready, long delayed, long taken, long consumersWaiting) {}

    Queue(Caller caller, String path) {
        this.caller = caller;
        this.path = path;
    }

    /** Adds an item. Its options are priority, delay, bound, an ACL and a fence. */
    public void put(byte[] data, Option... options) {
        sendPut(data, options).await();
    }

    /** The same with text, as UTF-8. */
    public void put(String data, Option... options) {
        put(data.getBytes(StandardCharsets.UTF_8), options);
    }

    /** Sends a put now, to be awaited later, as {@link Tree#send} does. */
    public Pending<Void> sendPut(byte[] data, Option... options) {
        var request = PutRequest.newBuilder().setPath(path).setData(ByteString.copyFrom(data));
        return caller.send(Op.write("Queue/Put", request, Decoder.NOTHING, options));
    }

    /** Waits for an item, which goes back unless it is acknowledged. Its options are maxWait and an ACL. */
    public Delivery take(Option... options) {
        return request(options).granted();
    }

    /** Asks for an item now, to wait for it later. */
    public Ticket<Delivery> request(Option... options) {
        return caller.hold(
                "Queue/Take",
                TakeRequest.newBuilder().setPath(path),
                call -> bytes -> new Delivery(caller.engine(), call, ITEM.parse(bytes)),
                options);
    }

    /** Removes the first item for good, if one is ready. If the reply is lost, so is the item. */
    public Optional<Item> pop() {
        return caller.write("Queue/Pop", PopRequest.newBuilder().setPath(path), bytes -> {
            var popped = PopResponse.parseFrom(bytes);
            return popped.hasItem() ? Optional.of(Item.of(popped.getItem())) : Optional.empty();
        });
    }

    /** How many items it has, and how many consumers wait. */
    public Counts counts() {
        return caller.read("Queue/Count", CountItemsRequest.newBuilder().setPath(path), bytes -> {
            var now = ItemCounts.parseFrom(bytes);
            return new Counts(now.getReady(), now.getDelayed(), now.getTaken(), now.getConsumersWaiting());
        });
    }
}
