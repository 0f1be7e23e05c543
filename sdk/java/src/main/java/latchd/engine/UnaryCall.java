package latchd.engine;

import com.google.protobuf.Message;
import java.util.concurrent.CompletableFuture;
import latchd.v1.SessionOuterClass.Reply;

/** A read or a write, which has one reply. */
public final class UnaryCall extends Call {
    /** Where a call may be sent again. */
    public enum Repeat {
        /** It changes nothing. */
        ANYWHERE,
        /** Only its own session knows whether it was applied. */
        IN_SESSION
    }

    private final Repeat repeat;
    private final CompletableFuture<Answer> answer;

    UnaryCall(String method, Message request, Repeat repeat, CompletableFuture<Answer> answer) {
        super(method, request.toByteString());
        this.repeat = repeat;
        this.answer = answer;
    }

    @Override
    boolean isRepeatable() {
        return repeat == Repeat.ANYWHERE;
    }

    @Override
    After receive(Reply reply, Session session) {
        answer.complete(new Answer(reply.getResponse(), null));
        return After.OVER;
    }

    @Override
    void fail(Failure failure) {
        answer.complete(Answer.failed(failure));
    }
}
