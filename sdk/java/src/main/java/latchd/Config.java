package latchd;

import com.google.protobuf.ByteString;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.UUID;
import latchd.Caller.Page;
import latchd.engine.Members;
import latchd.v1.ConfigOuterClass;
import latchd.v1.ConfigOuterClass.AbortGrayRequest;
import latchd.v1.ConfigOuterClass.DeleteConfigRequest;
import latchd.v1.ConfigOuterClass.GetConfigRequest;
import latchd.v1.ConfigOuterClass.HistoryRequest;
import latchd.v1.ConfigOuterClass.HistoryResponse;
import latchd.v1.ConfigOuterClass.ListConfigsRequest;
import latchd.v1.ConfigOuterClass.ListConfigsResponse;
import latchd.v1.ConfigOuterClass.PromoteGrayRequest;
import latchd.v1.ConfigOuterClass.PublishRequest;
import latchd.v1.ConfigOuterClass.PublishResponse;
import latchd.v1.ConfigOuterClass.RollbackRequest;
import latchd.v1.ConfigOuterClass.StartGrayRequest;
import latchd.v1.ConfigOuterClass.SubscribeRequest;
import latchd.v1.ConfigOuterClass.SubscribeResponse;
import latchd.v1.ConfigOuterClass.SubscribersRequest;
import latchd.v1.ConfigOuterClass.SubscribersResponse;

/** A config value with a history, by its name. Each of its writes takes a fence as an option. */
public final class Config {
    private static final Decoder<Integer> PUBLISHED = bytes -> PublishResponse.parseFrom(bytes).getRevision();
    private static final Decoder<Revision> REVISION =
            bytes -> Revision.of(ConfigOuterClass.Revision.parseFrom(bytes));

    private final Caller caller;
    private final String name;

    /**
     * What a subscriber hears.
     *
     * @param current nothing while the name has no value
     * @param gap revisions before this one may have been missed
     */
    public record Update(Optional<Revision> current, boolean gap) {}

    /** Who gets a gray release: {@code percent}, from 1 to 100, of the subscribers with all these labels. */
    public record Audience(Map<String, String> labels, int percent) {}

    /** A gray release that is under way. */
    public record Gray(Revision revision, Audience audience) {}

    /** A subscriber, with the revision that it was last sent, or 0 while the name has no value. */
    public record Subscriber(
            String id, Map<String, String> labels, String address, int revision, boolean gray) {}

    /** One member's subscribers, or why they are not known. */
    public record Subscribers(List<Subscriber> all, Optional<LatchdException> failure) {}

    Config(Caller caller, String name) {
        this.caller = caller;
        this.name = name;
    }

    static List<String> names(Caller caller, String under) {
        var request = ListConfigsRequest.newBuilder().setUnder(under);
        return caller.readPages("Config/List", request::setAfter, bytes -> {
            var page = ListConfigsResponse.parseFrom(bytes);
            return new Page<>(page.getNamesList(), page.getNext());
        });
    }

    /** Publishes a value, and gives its revision. Its options are ifRevision and an ACL. */
    public int publish(byte[] value, Option... options) {
        var request = PublishRequest.newBuilder().setName(name).setValue(ByteString.copyFrom(value));
        return caller.write("Config/Publish", request, PUBLISHED, options);
    }

    /** The same with text, as UTF-8. */
    public int publish(String value, Option... options) {
        return publish(value.getBytes(StandardCharsets.UTF_8), options);
    }

    /** Reads the present value. Its option is local. */
    public Revision get(Option... options) {
        return caller.read("Config/Get", GetConfigRequest.newBuilder().setName(name), REVISION, options);
    }

    /** Reads an earlier revision that the history still has. */
    public Revision get(int revision, Option... options) {
        var request = GetConfigRequest.newBuilder().setName(name).setRevision(revision);
        return caller.read("Config/Get", request, REVISION, options);
    }

    /** The revisions that are kept, oldest first, ending with the present one. */
    public List<Revision> history() {
        return readHistory().getRevisionsList().stream().map(Revision::of).toList();
    }

    /** Publishes an earlier revision's value again, and gives the new revision. Its option is ifRevision. */
    public int rollback(int revision, Option... options) {
        var request = RollbackRequest.newBuilder().setName(name).setRevision(revision);
        return caller.write("Config/Rollback", request, PUBLISHED, options);
    }

    /** Deletes the value and its history. Names below it stay. Its option is ifRevision. */
    public void delete(Option... options) {
        var request = DeleteConfigRequest.newBuilder().setName(name);
        caller.write("Config/Delete", request, Decoder.NOTHING, options);
    }

    /** The present value, then each change. */
    public Subscription<Update> subscribe() {
        return subscribe(UUID.randomUUID().toString(), Map.of());
    }

    /** The same under an id and labels, which decide the subscriber's lot in a gray release. */
    public Subscription<Update> subscribe(String id, Map<String, String> labels) {
        var request = SubscribeRequest.newBuilder().setName(name).setId(id).putAllLabels(labels);
        return caller.subscribe("Config/Subscribe", request, bytes -> {
            var now = SubscribeResponse.parseFrom(bytes);
            Revision current = now.hasCurrent() ? Revision.of(now.getCurrent()) : null;
            return new Update(Optional.ofNullable(current), now.getGap());
        });
    }

    /** Gives a value to some subscribers only. Call it again to change the value or who gets it. */
    public void startGray(byte[] value, Audience audience, Option... options) {
        var request = StartGrayRequest.newBuilder().setName(name).setValue(ByteString.copyFrom(value));
        request.getAudienceBuilder().putAllLabels(audience.labels).setPercent(audience.percent);
        caller.write("Config/StartGray", request, Decoder.NOTHING, options);
    }

    /** The same with text, as UTF-8. */
    public void startGray(String value, Audience audience, Option... options) {
        startGray(value.getBytes(StandardCharsets.UTF_8), audience, options);
    }

    /** The gray release that is under way, if there is one. */
    public Optional<Gray> gray() {
        HistoryResponse history = readHistory();
        var audience = new Audience(history.getAudience().getLabelsMap(), history.getAudience().getPercent());
        return Optional.of(new Gray(Revision.of(history.getGray()), audience)).filter(_ -> history.hasGray());
    }

    /** Publishes the gray value to all, and gives its revision. */
    public int promoteGray(Option... options) {
        var request = PromoteGrayRequest.newBuilder().setName(name);
        return caller.write("Config/PromoteGray", request, PUBLISHED, options);
    }

    /** Sends those who have the gray value the published one again. */
    public void abortGray(Option... options) {
        var request = AbortGrayRequest.newBuilder().setName(name);
        caller.write("Config/AbortGray", request, Decoder.NOTHING, options);
    }

    /** The subscribers on each member, by the member's id. */
    public SortedMap<Long, Subscribers> subscribers() {
        return Members.askAll(
                caller.engine(),
                this::subscribersAt,
                error -> new Subscribers(List.of(), Optional.of(error)));
    }

    private Subscribers subscribersAt(Members.Member member) {
        List<Subscriber> all = new ArrayList<>();
        var page = SubscribersResponse.getDefaultInstance();
        do {
            var request = SubscribersRequest.newBuilder().setName(name).setAfter(page.getNext());
            page = member.call("Config/Subscribers", request.build(), page);
            for (var one : page.getSubscribersList()) {
                all.add(new Subscriber(
                        one.getId(), one.getLabelsMap(), one.getAddress(), one.getRevision(), one.getGray()));
            }
        } while (page.getNext() != 0);
        return new Subscribers(all, Optional.empty());
    }

    private HistoryResponse readHistory() {
        var request = HistoryRequest.newBuilder().setName(name);
        return caller.read("Config/History", request, HistoryResponse::parseFrom);
    }
}
