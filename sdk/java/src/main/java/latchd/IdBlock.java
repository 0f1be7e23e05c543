package latchd;

import java.util.stream.LongStream;
import latchd.v1.CounterOuterClass;
import latchd.v1.CounterOuterClass.ReserveIdsRequest;

/** Ids that nobody else has: all from {@code first} to {@code last}, both included. */
public record IdBlock(long first, long last) {
    /** The ids, in order. */
    public LongStream stream() {
        return LongStream.rangeClosed(first, last);
    }

    static IdBlock reserve(Caller caller, String path, int count, Option... options) {
        var request = ReserveIdsRequest.newBuilder().setPath(path);
        request.setCount(Fields.atLeast(1, "count", count));
        return caller.write("Ids/Reserve", request, bytes -> {
            var block = CounterOuterClass.IdBlock.parseFrom(bytes);
            return new IdBlock(block.getFirst(), block.getLast());
        }, options);
    }
}
