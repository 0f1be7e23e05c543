package latchd.engine;

import com.google.protobuf.ByteString;

/** How a unary call ended: with a response, or else with a failure. */
public record Answer(ByteString response, Failure failure) {
    static final Answer DONE = new Answer(ByteString.EMPTY, null);

    static Answer failed(Failure failure) {
        return new Answer(null, failure);
    }

    public ByteString orThrow() {
        if (failure != null) {
            throw failure.toException();
        }
        return response;
    }
}
