package latchd.engine;

import com.google.protobuf.Message;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.MetadataUtils;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.nio.charset.StandardCharsets;
import java.util.Base64;

/** How to reach one member by gRPC. */
final class Transport {
    /**
     * Shared by all clients, and apart from gRPC's default loops, which a user's callbacks may block. Each
     * thread starts with its first client.
     */
    static final EventLoopGroup LOOPS = new MultiThreadIoEventLoopGroup(
            Math.min(Runtime.getRuntime().availableProcessors(), 8),
            new DefaultThreadFactory("latchd-io", true),
            NioIoHandler.newFactory());

    private static final int MAX_REPLY_BYTES = 64 << 20;
    private static final int WINDOW_BYTES = 8 << 20;

    private Transport() {}

    /** A channel that logs in on each call, and calls back on {@code loop}. */
    static ManagedChannel dial(Settings settings, Address address, EventLoop loop) {
        var headers = new Metadata();
        for (String login : settings.logins()) {
            String encoded = Base64.getEncoder().encodeToString(login.getBytes(StandardCharsets.UTF_8));
            headers.put(header("authorization"), "Basic " + encoded);
        }
        var channel = NettyChannelBuilder.forAddress(address.host(), address.port(), settings.credentials())
                .eventLoopGroup(loop)
                .channelType(NioSocketChannel.class)
                .executor(loop)
                .intercept(MetadataUtils.newAttachHeadersInterceptor(headers))
                .flowControlWindow(WINDOW_BYTES)
                .maxInboundMessageSize(MAX_REPLY_BYTES)
                .disableRetry();
        if (settings.serverName() != null) {
            channel.overrideAuthority(settings.serverName());
        }
        return channel.build();
    }

    static <Q extends Message, R extends Message> MethodDescriptor<Q, R> method(
            MethodDescriptor.MethodType type, String name, Q request, R response) {
        return MethodDescriptor.newBuilder(ProtoUtils.marshaller(request), ProtoUtils.marshaller(response))
                .setType(type)
                .setFullMethodName("latchd.v1." + name)
                .build();
    }

    static Metadata.Key<String> header(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }
}
