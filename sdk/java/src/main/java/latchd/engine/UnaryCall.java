package latchd.engine;

import com.google.protobuf.Message;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import latchd.Outcome;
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

    /** A second copy of these is answered by the present state, so its refusal says nothing of the first. */
    private static final Set<String> ANSWERED_ANEW =
            Set.of("Lock/Ask", "Lock/ForceRelease", "Latch/HandOver");

    private final Repeat repeat;
    private final CompletableFuture<Answer> answer;
    private boolean isSentAgain;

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
        boolean isUnknown = isSentAgain && ANSWERED_ANEW.contains(method);
        answer.complete(Answer.failed(isUnknown ? failure.withOutcome(Outcome.UNKNOWN) : failure));
    }

    @Override
    void rewind(boolean wasSent) {
        isSentAgain = wasSent;
    }
}
