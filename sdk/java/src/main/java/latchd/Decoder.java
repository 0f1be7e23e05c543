package latchd;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import latchd.engine.Failure;

/** Turns a response into what the caller gets. It runs on the caller's thread. */
@FunctionalInterface
interface Decoder<T> {
    Decoder<Void> NOTHING = _ -> null;

    T parse(ByteString response) throws InvalidProtocolBufferException;

    default T decode(ByteString response) {
        try {
            return parse(response);
        } catch (InvalidProtocolBufferException error) {
            String message = "the server's reply is malformed: " + error.getMessage();
            throw new Failure(ErrorKind.BAD_REPLY, Outcome.UNKNOWN, message).toException();
        }
    }
}
