package latchd.engine;

import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.netty.channel.EventLoop;
import latchd.v1.SessionOuterClass.Calls;
import latchd.v1.SessionOuterClass.Replies;

/** One pipeline stream, on a connection of its own. Once it is closed, its driver hears no more of it. */
final class Link extends ClientCall.Listener<Replies> {
    private static final MethodDescriptor<Calls, Replies> PIPELINE = Transport.method(
            MethodDescriptor.MethodType.BIDI_STREAMING,
            "Session/Pipeline",
            Calls.getDefaultInstance(),
            Replies.getDefaultInstance());

    private final Driver driver;
    private final ManagedChannel channel;
    private final ClientCall<Calls, Replies> call;
    private boolean isClosed;

    Link(Driver driver, Settings settings, Address address, EventLoop loop) {
        this.driver = driver;
        this.channel = Transport.dial(settings, address, loop);
        this.call = channel.newCall(PIPELINE, CallOptions.DEFAULT);
        call.start(this, new Metadata());
        call.request(1);
    }

    /** Whether the member has taken most of what was sent. */
    boolean isReady() {
        return call.isReady();
    }

    void send(Calls.Builder calls) {
        call.sendMessage(calls.build());
    }

    void close() {
        isClosed = true;
        call.cancel("the client left", null);
        channel.shutdownNow();
    }

    @Override
    public void onReady() {
        if (!isClosed) {
            driver.onReady();
        }
    }

    @Override
    public void onMessage(Replies replies) {
        if (!isClosed) {
            call.request(1);
            driver.onReplies(replies);
        }
    }

    @Override
    public void onClose(Status status, Metadata trailers) {
        if (!isClosed) {
            driver.onClose(Failure.of(status, trailers));
        }
    }
}
