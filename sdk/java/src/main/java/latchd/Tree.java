package latchd;

import java.util.List;
import java.util.Optional;
import latchd.Caller.Page;
import latchd.engine.Failure;
import latchd.v1.TreeOuterClass.CreateRequest;
import latchd.v1.TreeOuterClass.DeleteRequest;
import latchd.v1.TreeOuterClass.GetAclRequest;
import latchd.v1.TreeOuterClass.GetAclResponse;
import latchd.v1.TreeOuterClass.ListRequest;
import latchd.v1.TreeOuterClass.ListResponse;
import latchd.v1.TreeOuterClass.SetAclRequest;
import latchd.v1.TreeOuterClass.SetRequest;
import latchd.v1.TreeOuterClass.SyncRequest;
import latchd.v1.TreeOuterClass.SyncResponse;
import latchd.v1.TreeOuterClass.TransactRequest;
import latchd.v1.TreeOuterClass.TransactResponse;
import latchd.v1.TreeOuterClass.WatchOnceRequest;
import latchd.v1.TreeOuterClass.WatchRequest;

/** The part of a {@link Client} that is ZooKeeper's model: znodes, transactions and watches. */
public abstract sealed class Tree permits Client {
    /** A node's ACL and metadata. */
    public record NodeAcl(Acl acl, Stat stat) {}

    final Caller caller;

    Tree(Caller caller) {
        this.caller = caller;
    }

    /**
     * Sends a request now, to be awaited later. Requests apply in the order in which they were sent, and all
     * that are queued travel in one message.
     */
    public <T> Pending<T> send(Op<T> op) {
        return caller.send(op);
    }

    /**
     * Creates a node: a persistent one, unless an option says otherwise. Null data is ZooKeeper's null.
     *
     * @param options ephemeral, container, ttl, sequential, parents, guarded, an ACL, a fence
     */
    public Created create(String path, byte[] data, Option... options) {
        return send(Op.create(path, data, options)).await();
    }

    /** The same with text, as UTF-8. */
    public Created create(String path, String data, Option... options) {
        return send(Op.create(path, data, options)).await();
    }

    /** Reads a node's data and metadata. Its option is local. */
    public Node get(String path, Option... options) {
        return send(Op.get(path, options)).await();
    }

    /** Reads a node's metadata, if there is such a node. Its option is local. */
    public Optional<Stat> exists(String path, Option... options) {
        return send(Op.exists(path, options)).await();
    }

    /** Replaces a node's data. Its options are version and a fence. */
    public Stat set(String path, byte[] data, Option... options) {
        return send(Op.set(path, data, options)).await();
    }

    /** The same with text, as UTF-8. */
    public Stat set(String path, String data, Option... options) {
        return send(Op.set(path, data, options)).await();
    }

    /** Deletes a node. Its options are version, recursive (up to 100,000 nodes) and a fence. */
    public void delete(String path, Option... options) {
        send(Op.delete(path, options)).await();
    }

    /**
     * Deletes a node and everything below. If that is too much for one write it goes in parts, so others can
     * see it half done, and an error can leave it so.
     */
    public void deleteInParts(String path) {
        var request = DeleteRequest.newBuilder().setPath(path).setRecursive(true).setInParts(true);
        caller.write("Tree/Delete", request, Decoder.NOTHING);
    }

    /** Reads one page of a node's children. Its options are recursive, limit, after and local. */
    public Listing list(String path, Option... options) {
        return send(Op.list(path, options)).await();
    }

    /** The names of all of a node's children, in order, however many pages they take. */
    public List<String> children(String path) {
        return caller.readPages("Tree/List", ListRequest.newBuilder().setPath(path)::setAfter, bytes -> {
            var page = ListResponse.parseFrom(bytes);
            return new Page<>(page.getNamesList(), page.getNext());
        });
    }

    /** Reads a node's ACL and metadata. Its option is local. */
    public NodeAcl getAcl(String path, Option... options) {
        return caller.read("Tree/GetAcl", GetAclRequest.newBuilder().setPath(path), bytes -> {
            var node = GetAclResponse.parseFrom(bytes);
            return new NodeAcl(Acl.of(node.getAclList()), Stat.of(node.getStat()));
        }, options);
    }

    /** Replaces a node's ACL. Its options are version and a fence. */
    public Stat setAcl(String path, Acl acl, Option... options) {
        return send(Op.setAcl(path, acl, options)).await();
    }

    /** Waits until the member has every write acknowledged so far, and gives its zxid. */
    public long sync() {
        return caller.read("Tree/Sync", SyncRequest.newBuilder(), SyncResponse::parseFrom).getZxid();
    }

    /** Applies all of these writes and checks, or none. */
    public Committed transaction(Op<?>... steps) {
        return transaction(List.of(steps));
    }

    /** The same with a list. */
    public Committed transaction(List<? extends Op<?>> steps) {
        var request = TransactRequest.newBuilder();
        for (Op<?> step : steps) {
            switch (caller.withDefaultAcl(step.request())) {
                case CreateRequest create -> request.addOperationsBuilder().setCreate(create);
                case SetRequest set -> request.addOperationsBuilder().setSet(set);
                case DeleteRequest delete -> request.addOperationsBuilder().setDelete(delete);
                case SetAclRequest setAcl -> request.addOperationsBuilder().setSetAcl(setAcl);
                case TransactRequest check -> request.mergeFrom(check);
                default -> throw Failure.badArgument(step.method() + " cannot be a step of a transaction");
            }
        }
        return Committed.of(caller.write("Tree/Transact", request, TransactResponse::parseFrom));
    }

    /**
     * Watches a node, which need not exist: its state, then every change with its data.
     *
     * @param options recursive, afterZxid, changesOnly
     */
    public Subscription<Changes> watch(String path, Option... options) {
        var request = WatchRequest.newBuilder().setPath(path);
        return caller.subscribe("Tree/Watch", request, new Changes.Fold(), options);
    }

    /** Reads a node, and watches once for it to be created, changed or deleted. */
    public WatchOnce watchOnce(String path) {
        return new WatchOnce(caller, WatchOnceRequest.newBuilder().setPath(path));
    }

    /** Lists a node's children, and watches once for one to come or go. */
    public WatchOnce watchChildrenOnce(String path) {
        return new WatchOnce(caller, WatchOnceRequest.newBuilder().setPath(path).setChildren(true));
    }

    /**
     * Caches the node at {@code path}, which need not exist, and all below it. It returns once it is full.
     */
    public TreeCache treeCache(String path) {
        return new TreeCache(watch(path, Option.recursive()));
    }
}
