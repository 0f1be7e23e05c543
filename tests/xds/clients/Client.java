import com.google.protobuf.Empty;
import com.google.protobuf.StringValue;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.MethodDescriptor;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ClientCalls;

// A stock gRPC client. For each line "TARGET COUNT" it makes so many calls, and prints who answered each.

final MethodDescriptor<Empty, StringValue> method =
    MethodDescriptor.newBuilder(
            ProtoUtils.marshaller(Empty.getDefaultInstance()),
            ProtoUtils.marshaller(StringValue.getDefaultInstance()))
        .setType(MethodDescriptor.MethodType.UNARY)
        .setFullMethodName("test.Backend/Name")
        .build();

Channel dial(String target) {
  return Grpc.newChannelBuilder(target, InsecureChannelCredentials.create()).build();
}

String call(Channel channel) {
  var options = CallOptions.DEFAULT.withDeadlineAfter(30, TimeUnit.SECONDS);
  try {
    return ClientCalls.blockingUnaryCall(channel, method, options, Empty.getDefaultInstance()).getValue();
  } catch (StatusRuntimeException error) {
    return error.getStatus().getCode().name();
  }
}

void main() {
  var channels = new HashMap<String, Channel>();
  for (String line; (line = IO.readln()) != null; ) {
    var words = line.split(" ");
    var channel = channels.computeIfAbsent(words[0], this::dial);
    var answers = Stream.generate(() -> call(channel)).limit(Integer.parseInt(words[1]));
    IO.println(answers.collect(Collectors.joining(" ")));
  }
}
