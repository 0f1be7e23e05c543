package latchd;

import com.google.protobuf.ByteString;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.List;
import latchd.Caller.Page;
import latchd.v1.GroupOuterClass.GroupMember;
import latchd.v1.GroupOuterClass.JoinRequest;
import latchd.v1.GroupOuterClass.ListGroupRequest;
import latchd.v1.GroupOuterClass.ListGroupResponse;
import latchd.v1.GroupOuterClass.UpdateStatusRequest;
import latchd.v1.GroupOuterClass.WatchGroupRequest;
import latchd.v1.GroupOuterClass.WatchGroupResponse;

/** A group, by its path. */
public final class Group {
    private final Caller caller;
    private final String path;

    /** A member: its id, its status as data, and when it joined. */
    public record Member(String id, ByteString data, Instant since) implements Data {
        static Member of(GroupMember member) {
            return new Member(member.getId(), member.getStatus(), Instant.ofEpochMilli(member.getSinceMs()));
        }
    }

    Group(Caller caller, String path) {
        this.caller = caller;
        this.path = path;
    }

    /** Joins, in place of any member with the same id. Its option is an ACL. */
    public Membership join(String id, byte[] status, Option... options) {
        return join(id, status, false, options);
    }

    /** If it {@code persists}, it joins again whenever there is no member with its id. */
    Membership join(String id, byte[] status, boolean persists, Option... options) {
        var request = JoinRequest.newBuilder().setPath(path).setId(id).setStatus(ByteString.copyFrom(status));
        var granted = caller.hold("Group/Join", request, call -> _ -> call, options).granted();
        return new Membership(caller, granted, request.setWhenAbsent(persists).build());
    }

    /** The same with text, as UTF-8. */
    public Membership join(String id, String status, Option... options) {
        return join(id, status.getBytes(StandardCharsets.UTF_8), options);
    }

    /** Replaces a member's status, whoever joined as it. */
    public void update(String id, byte[] status) {
        var request = UpdateStatusRequest.newBuilder().setPath(path).setId(id);
        caller.write("Group/Update", request.setStatus(ByteString.copyFrom(status)), Decoder.NOTHING);
    }

    /** All members, in order of id. */
    public List<Member> members() {
        var request = ListGroupRequest.newBuilder().setPath(path);
        return caller.readPages("Group/List", request::setAfter, bytes -> {
            var page = ListGroupResponse.parseFrom(bytes);
            return new Page<>(page.getMembersList().stream().map(Member::of).toList(), page.getNext());
        });
    }

    /** The present members, then each join, change and departure. */
    public Subscription<Roster<Member>> watch() {
        var fold = new Roster.Fold<>(Member::id);
        return caller.subscribe("Group/Watch", WatchGroupRequest.newBuilder().setPath(path), bytes -> {
            var part = WatchGroupResponse.parseFrom(bytes);
            var present = part.getPresentList().stream().map(Member::of).toList();
            return fold.take(part.getReset(), present, part.getGoneList(), part.getMore());
        });
    }
}
