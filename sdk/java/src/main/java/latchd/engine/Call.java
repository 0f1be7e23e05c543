package latchd.engine;

import com.google.protobuf.ByteString;
import latchd.v1.SessionOuterClass;
import latchd.v1.SessionOuterClass.Reply;

/** A call that is not over yet. Only the event loop uses what is declared here. */
public abstract sealed class Call permits UnaryCall, HoldCall, Feed {
    /** What is left of a call after a reply. */
    enum After {
        OVER,
        OPEN,
        /** The server goes on sending, and should stop. */
        UNWANTED
    }

    final String method;
    final ByteString request;
    /** 0 until the table has taken it. */
    long id;
    boolean needsFirstReply = true;

    Call(String method, ByteString request) {
        this.method = method;
        this.request = request;
    }

    /** Whether it changes nothing, so that it may be sent again in another session. */
    abstract boolean isRepeatable();

    /** Takes a reply that is no failure. */
    abstract After receive(Reply reply, Session session);

    abstract void fail(Failure failure);

    /** Readies it for a new stream. */
    void rewind() {}

    SessionOuterClass.Call.Builder toWire() {
        return SessionOuterClass.Call.newBuilder().setId(id).setMethod(method).setRequest(request);
    }
}
