package latchd.engine;

import com.google.protobuf.Message;
import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ClientCalls;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;
import latchd.LatchdException;
import latchd.v1.ClusterOuterClass;
import latchd.v1.ClusterOuterClass.StatusRequest;
import latchd.v1.ClusterOuterClass.StatusResponse;

/** Typed calls to every member, for what each knows alone. */
public final class Members {
    private Members() {}

    /** A connection to one member. */
    public record Member(ManagedChannel channel, Settings settings) {
        /** Makes a unary call. {@code response} is any instance of its answer. */
        public <Q extends Message, R extends Message> R call(String name, Q request, R response) {
            var method = Transport.method(MethodType.UNARY, name, request, response);
            var options = CallOptions.DEFAULT.withDeadlineAfter(settings.connectTimeout());
            try {
                return ClientCalls.blockingUnaryCall(channel, method, options, request);
            } catch (StatusRuntimeException error) {
                throw Failure.of(error.getStatus(), error.getTrailers()).toException();
            }
        }
    }

    /** Each member's answer by its id. {@code orElse} stands in for those that give none. */
    public static <T> SortedMap<Long, T> askAll(
            Engine engine, Function<Member, T> ask, Function<LatchdException, T> orElse) {
        Settings settings = engine.settings();
        Address first = engine.server().orElse(settings.seeds().getFirst());
        var members = visit(settings, first, Members::status).getMembersList();
        var servers = new Servers(settings);
        servers.learn(first, members.stream().map(ClusterOuterClass.Member::getClientAddress).toList());

        SortedMap<Long, T> answers = new TreeMap<>();
        for (Address address : servers.all()) {
            try {
                visit(settings, address, member -> {
                    long id = status(member).getMemberId();
                    try {
                        return answers.put(id, ask.apply(member));
                    } catch (LatchdException error) {
                        return answers.put(id, orElse.apply(error));
                    }
                });
            } catch (LatchdException error) {
                Background.debug(address + " did not answer: " + error.getMessage());
            }
            Waits.refuseIfInterrupted();
        }
        for (var member : members) {
            Failure silence = Failure.connectionLost(member.getClientAddress() + " did not answer");
            answers.computeIfAbsent(member.getId(), _ -> orElse.apply(silence.toException()));
        }
        return answers;
    }

    private static StatusResponse status(Member member) {
        return member.call(
                "Cluster/Status", StatusRequest.getDefaultInstance(), StatusResponse.getDefaultInstance());
    }

    private static <T> T visit(Settings settings, Address address, Function<Member, T> work) {
        ManagedChannel channel = Transport.dial(settings, address, Transport.LOOPS.next());
        try {
            return work.apply(new Member(channel, settings));
        } finally {
            channel.shutdownNow();
        }
    }
}
