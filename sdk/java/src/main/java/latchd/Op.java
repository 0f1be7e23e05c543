package latchd;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import java.nio.charset.StandardCharsets;
import java.util.Optional;
import latchd.engine.Failure;
import latchd.engine.UnaryCall.Repeat;
import latchd.v1.TreeOuterClass.Check;
import latchd.v1.TreeOuterClass.CheckAbsent;
import latchd.v1.TreeOuterClass.CreateRequest;
import latchd.v1.TreeOuterClass.CreateResponse;
import latchd.v1.TreeOuterClass.DeleteRequest;
import latchd.v1.TreeOuterClass.ExistsRequest;
import latchd.v1.TreeOuterClass.ExistsResponse;
import latchd.v1.TreeOuterClass.GetRequest;
import latchd.v1.TreeOuterClass.GetResponse;
import latchd.v1.TreeOuterClass.ListRequest;
import latchd.v1.TreeOuterClass.ListResponse;
import latchd.v1.TreeOuterClass.Operation;
import latchd.v1.TreeOuterClass.SetAclRequest;
import latchd.v1.TreeOuterClass.SetAclResponse;
import latchd.v1.TreeOuterClass.SetRequest;
import latchd.v1.TreeOuterClass.SetResponse;
import latchd.v1.TreeOuterClass.TransactRequest;

/** A request that gives a {@code T}, for {@link Tree#send} or as a step of {@link Tree#transaction}. */
public final class Op<T> {
    private final String method;
    private final Message request;
    private final Repeat repeat;
    private final Decoder<T> decoder;

    private Op(String method, Message request, Repeat repeat, Decoder<T> decoder) {
        this.method = method;
        this.request = request;
        this.repeat = repeat;
        this.decoder = decoder;
    }

    /** See {@link Tree#create(String, byte[], Option...)}. */
    public static Op<Created> create(String path, byte[] data, Option... options) {
        var request = CreateRequest.newBuilder().setPath(path);
        if (data != null) {
            request.setData(ByteString.copyFrom(data));
        }
        return write("Tree/Create", request, bytes -> {
            var made = CreateResponse.parseFrom(bytes);
            return new Created(made.getPath(), Stat.of(made.getStat()));
        }, options);
    }

    /** The same with text, as UTF-8. */
    public static Op<Created> create(String path, String data, Option... options) {
        return create(path, data.getBytes(StandardCharsets.UTF_8), options);
    }

    /** See {@link Tree#set(String, byte[], Option...)}. */
    public static Op<Stat> set(String path, byte[] data, Option... options) {
        var request = SetRequest.newBuilder().setPath(path);
        if (data != null) {
            request.setData(ByteString.copyFrom(data));
        }
        return write("Tree/Set", request, bytes -> Stat.of(SetResponse.parseFrom(bytes).getStat()), options);
    }

    /** The same with text, as UTF-8. */
    public static Op<Stat> set(String path, String data, Option... options) {
        return set(path, data.getBytes(StandardCharsets.UTF_8), options);
    }

    /** See {@link Tree#delete}. */
    public static Op<Void> delete(String path, Option... options) {
        return write("Tree/Delete", DeleteRequest.newBuilder().setPath(path), Decoder.NOTHING, options);
    }

    /** See {@link Tree#setAcl}. */
    public static Op<Stat> setAcl(String path, Acl acl, Option... options) {
        if (acl.entries().isEmpty()) {
            throw Failure.rejected(ErrorKind.INVALID_ACL, "a node's ACL needs an entry").toException();
        }
        var request = SetAclRequest.newBuilder().setPath(path).addAllAcl(acl.toWire());
        Decoder<Stat> stat = bytes -> Stat.of(SetAclResponse.parseFrom(bytes).getStat());
        return write("Tree/SetAcl", request, stat, options);
    }

    /** See {@link Tree#get}. It cannot be a step. */
    public static Op<Node> get(String path, Option... options) {
        return read("Tree/Get", GetRequest.newBuilder().setPath(path), bytes -> {
            var node = GetResponse.parseFrom(bytes);
            return new Node(node.hasData() ? node.getData() : null, Stat.of(node.getStat()));
        }, options);
    }

    /** See {@link Tree#exists}. It cannot be a step. */
    public static Op<Optional<Stat>> exists(String path, Option... options) {
        return read("Tree/Exists", ExistsRequest.newBuilder().setPath(path), bytes -> {
            var found = ExistsResponse.parseFrom(bytes);
            return found.hasStat() ? Optional.of(Stat.of(found.getStat())) : Optional.empty();
        }, options);
    }

    /** See {@link Tree#list}. It cannot be a step. */
    public static Op<Listing> list(String path, Option... options) {
        return read("Tree/List", ListRequest.newBuilder().setPath(path), bytes -> {
            var page = ListResponse.parseFrom(bytes);
            var next = Optional.of(page.getNext()).filter(name -> !name.isEmpty());
            return new Listing(page.getNamesList(), next, Stat.of(page.getStat()));
        }, options);
    }

    /** Fails the transaction unless the node exists. */
    public static Op<Void> checkExists(String path) {
        return check(Operation.newBuilder().setCheck(Check.newBuilder().setPath(path)));
    }

    /** Fails the transaction unless the node has this version. */
    public static Op<Void> checkVersion(String path, int version) {
        return check(Operation.newBuilder().setCheck(Check.newBuilder().setPath(path).setVersion(version)));
    }

    /** Fails the transaction if the node exists. */
    public static Op<Void> checkAbsent(String path) {
        return check(Operation.newBuilder().setCheckAbsent(CheckAbsent.newBuilder().setPath(path)));
    }

    /** Fails the transaction unless that lock or leadership is still held. */
    public static Op<Void> checkHeld(Fence fence) {
        var request = TransactRequest.newBuilder().addFences(fence.toWire());
        return write("Tree/Transact", request, Decoder.NOTHING);
    }

    private static Op<Void> check(Operation.Builder step) {
        return write("Tree/Transact", TransactRequest.newBuilder().addOperations(step), Decoder.NOTHING);
    }

    static <T> Op<T> read(String method, Message.Builder request, Decoder<T> decoder, Option... options) {
        return new Op<>(method, Fields.apply(method, request, options), Repeat.ANYWHERE, decoder);
    }

    static <T> Op<T> write(String method, Message.Builder request, Decoder<T> decoder, Option... options) {
        return new Op<>(method, Fields.apply(method, request, options), Repeat.IN_SESSION, decoder);
    }

    String method() {
        return method;
    }

    Message request() {
        return request;
    }

    Repeat repeat() {
        return repeat;
    }

    Decoder<T> decoder() {
        return decoder;
    }
}
