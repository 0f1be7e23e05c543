package latchd;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import latchd.engine.Engine;
import latchd.engine.HoldCall;
import latchd.engine.UnaryCall.Repeat;
import latchd.engine.Waits;

/** The engine's three shapes of call as recipes use them: with options, the default ACL and decoding. */
record Caller(Engine engine, Acl defaultAcl) {
    /** Some of a list, and where it goes on. {@code next} is empty on the last page. */
    record Page<T>(List<T> items, String next) {}

    /** Makes what a ticket gives. */
    @FunctionalInterface
    interface Holder<T> {
        Decoder<T> of(HoldCall call);
    }

    <T> Pending<T> send(Op<T> op) {
        Waits.refuseIfInterrupted();
        var answer = engine.call(op.method(), withDefaultAcl(op.request()), op.repeat());
        Outcome ifAbandoned = op.repeat() == Repeat.ANYWHERE ? Outcome.NOT_APPLIED : Outcome.UNKNOWN;
        return new Pending<>(answer, op.decoder(), ifAbandoned);
    }

    <T> T read(String method, Message.Builder request, Decoder<T> decoder, Option... options) {
        return send(Op.read(method, request, decoder, options)).await();
    }

    <T> T write(String method, Message.Builder request, Decoder<T> decoder, Option... options) {
        return send(Op.write(method, request, decoder, options)).await();
    }

    /** {@code request} is given where to go on. */
    <T> List<T> readPages(
            String method, Function<String, Message.Builder> request, Decoder<Page<T>> decoder) {
        List<T> all = new ArrayList<>();
        String after = "";
        do {
            Page<T> page = read(method, request.apply(after), decoder);
            all.addAll(page.items);
            after = page.next;
        } while (!after.isEmpty());
        return all;
    }

    <T> Ticket<T> hold(String method, Message.Builder request, Holder<T> holder, Option... options) {
        Waits.refuseIfInterrupted();
        HoldCall call = engine.hold(method, withDefaultAcl(Fields.apply(method, request, options)));
        return new Ticket<>(engine, call, holder.of(call));
    }

    /**
     * Returns once the first update is there, so that a refusal shows here and nothing later is missed.
     * {@code fold} gives null for a message that is only a part of an update.
     */
    <T> Subscription<T> subscribe(
            String method, Message.Builder request, Decoder<T> fold, Option... options) {
        return Subscription.start(engine.subscribe(method, Fields.apply(method, request, options)), fold);
    }

    /** Fills in the ACL of a request that creates nodes and names none. */
    Message withDefaultAcl(Message request) {
        if (defaultAcl.entries().isEmpty()) {
            return request;
        }
        FieldDescriptor acl = request.getDescriptorForType().findFieldByName("acl");
        if (acl == null || request.getRepeatedFieldCount(acl) > 0) {
            return request;
        }
        return request.toBuilder().setField(acl, defaultAcl.toWire()).build();
    }
}
