package latchd;

import com.google.protobuf.Descriptors.FieldDescriptor;
import com.google.protobuf.Message;
import com.google.protobuf.ProtocolMessageEnum;
import java.util.Map;
import latchd.engine.Failure;

/** An option as the request's fields that it sets. It applies to exactly the requests that have them. */
record Fields(String name, Map<String, Object> values) implements Option {
    private static final long MAX_UINT32 = 0xffff_ffffL;

    static Fields of(String name, String field, Object value) {
        return new Fields(name, Map.of(field, value));
    }

    static Message apply(String method, Message.Builder request, Option... options) {
        for (Option option : options) {
            Fields fields = switch (option) {
                case Fields plain -> plain;
                case Fence fence -> of("a fence", "fence", fence.toWire());
                case Acl acl -> of("an ACL", "acl", acl.toWire());
            };
            fields.values.forEach((name, value) -> {
                FieldDescriptor field = request.getDescriptorForType().findFieldByName(name);
                if (field == null) {
                    throw Failure.badArgument(fields.name + " is not an option of " + method);
                }
                request.setField(field, convert(value, field));
            });
        }
        return request.build();
    }

    /** On the wire, a negative count would be a huge one. */
    static int atLeast(int least, String name, int value) {
        if (value < least) {
            throw Failure.badArgument(name + " must be at least " + least + ", and is " + value);
        }
        return value;
    }

    private static Object convert(Object value, FieldDescriptor field) {
        return switch (value) {
            case ProtocolMessageEnum constant -> constant.getValueDescriptor();
            case Long time when field.getJavaType() == FieldDescriptor.JavaType.INT ->
                (int) Math.min(time, MAX_UINT32);
            default -> value;
        };
    }
}
