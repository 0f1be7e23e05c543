package latchd;

import com.google.protobuf.ByteString;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.UUID;
import latchd.Caller.Page;
import latchd.engine.Failure;
import latchd.v1.ConfigOuterClass;
import latchd.v1.ConfigOuterClass.AbortGrayRequest;
import latchd.v1.ConfigOuterClass.DeleteConfigRequest;
import latchd.v1.ConfigOuterClass.DiffRequest;
import latchd.v1.ConfigOuterClass.DiffResponse;
import latchd.v1.ConfigOuterClass.GetConfigRequest;
import latchd.v1.ConfigOuterClass.GetSchemaRequest;
import latchd.v1.ConfigOuterClass.HistoryRequest;
import latchd.v1.ConfigOuterClass.HistoryResponse;
import latchd.v1.ConfigOuterClass.ListConfigsRequest;
import latchd.v1.ConfigOuterClass.ListConfigsResponse;
import latchd.v1.ConfigOuterClass.PromoteGrayRequest;
import latchd.v1.ConfigOuterClass.PublishRequest;
import latchd.v1.ConfigOuterClass.PublishResponse;
import latchd.v1.ConfigOuterClass.RollbackRequest;
import latchd.v1.ConfigOuterClass.SetSchemaRequest;
import latchd.v1.ConfigOuterClass.StartGrayRequest;
import latchd.v1.ConfigOuterClass.SubscribeRequest;
import latchd.v1.ConfigOuterClass.SubscribeResponse;
import latchd.v1.ConfigOuterClass.SubscribersRequest;
import latchd.v1.ConfigOuterClass.SubscribersResponse;
import latchd.v1.ConfigOuterClass.WaitAppliedRequest;

/** A named value with a history. Its writes take a fence, and those of a value a message. */
public final class Config {
    private static final Decoder<Integer> PUBLISHED = bytes -> PublishResponse.parseFrom(bytes).getRevision();
    private static final Decoder<Revision> REVISION =
            bytes -> Revision.of(ConfigOuterClass.Revision.parseFrom(bytes));

    private final Caller caller;
    private final String name;
    /** Null if there is none. */
    private final Path cacheFile;

    /** What a subscriber hears. Answer each one, in order. */
    public static final class Update {
        private final SubscribeResponse response;
        /** Null if it is stale. */
        private final ConfigSubscriber subscriber;

        private Update(SubscribeResponse response, ConfigSubscriber subscriber) {
            this.response = response;
            this.subscriber = subscriber;
        }

        /** Nothing while the name has no value. */
        public Optional<Revision> current() {
            return response.hasCurrent() ? Optional.of(Revision.of(response.getCurrent())) : Optional.empty();
        }

        /** Revisions before this one may have been missed. */
        public boolean gap() {
            return response.getGap();
        }

        /** It is from the cache file, since no member could be reached. The present value follows. */
        public boolean stale() {
            return subscriber == null;
        }

        /** Says that the revision is applied. It returns at once, and the client sees to the delivery. */
        public void acknowledge() {
            answer(null);
        }

        /** Says why the revision will not be applied. The cache file gets its earlier value back. */
        public void reject(String reason) {
            answer(Objects.toString(reason, ""));
        }

        private void answer(String rejection) {
            if (!stale() && response.hasCurrent()) {
                subscriber.answer(response.getCurrent().getZxid(), rejection);
            }
        }
    }

    /** Who gets a gray release: {@code percent}, from 1 to 100, of the subscribers with all these labels. */
    public record Audience(Map<String, String> labels, int percent) {}

    /** A gray release that is under way. */
    public record Gray(Revision revision, Audience audience) {}

    /**
     * A subscriber, and what it answered.
     *
     * @param revision what it was last sent, or 0 while the name has no value
     * @param applied it has acknowledged that revision
     * @param rejection why it rejected that revision, or empty
     * @param lastApplied the revision that it last acknowledged, or 0
     * @param member the id of the member that it is on
     * @param disconnected its connection has broken, and it still counts as live
     */
    public record Subscriber(
            String id,
            Map<String, String> labels,
            String address,
            int revision,
            boolean gray,
            boolean applied,
            String rejection,
            int lastApplied,
            long member,
            boolean disconnected) {
        static Subscriber of(ConfigOuterClass.Subscriber wire) {
            return new Subscriber(
                    wire.getId(), wire.getLabelsMap(), wire.getAddress(), wire.getRevision(), wire.getGray(),
                    wire.getApplied(), wire.getRejection(), wire.getLastApplied(), wire.getMember(),
                    wire.getDisconnected());
        }
    }

    /** One member's subscribers, or why they are not known. */
    public record Subscribers(List<Subscriber> all, Optional<LatchdException> failure) {}

    /**
     * What a config's values must be.
     *
     * @param format "json", "yaml" or "toml"
     * @param jsonSchema a JSON Schema, or empty if a value need only be well formed
     */
    public record Schema(String format, String jsonSchema) {}

    Config(Caller caller, String name) {
        this(caller, name, null);
    }

    private Config(Caller caller, String name, Path cacheFile) {
        this.cacheFile = cacheFile;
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

    /** Deletes the value, its history and its schema. Names below it stay. Its option is ifRevision. */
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
        var engine = caller.engine();
        var file = cacheFile == null ? null : new CacheFile(cacheFile, name);
        var subscriber = new ConfigSubscriber(engine, name, file);
        var request = SubscribeRequest.newBuilder().setName(name).setId(id).putAllLabels(labels);
        var feed = engine.subscribe("Config/Subscribe", request.setKey(subscriber.key).build());
        Decoder<Update> fold = bytes -> {
            SubscribeResponse response = subscriber.hear(bytes);
            return response == null ? null : new Update(response, subscriber);
        };
        if (file == null || file.kept() == null) {
            return Subscription.start(feed, fold);
        }
        long patience = engine.server().isPresent() ? engine.settings().connectTimeout().toNanos() : 0;
        var stale = new Update(SubscribeResponse.newBuilder().setCurrent(file.kept()).build(), null);
        return Subscription.start(feed, fold, patience, stale);
    }

    /**
     * A copy that subscribes with this file, which keeps the last value that was not rejected. While no
     * member can be reached, the first update comes from it and is stale. See {@link Builder#allowOffline}.
     */
    public Config cacheFile(Path file) {
        return new Config(caller, name, Objects.requireNonNull(file));
    }

    /** A unified diff of the present revision against the one before. It is empty if they are equal. */
    public String diff() {
        return diff(DiffRequest.newBuilder());
    }

    /** The same between two revisions. The number after the present one stands for the gray release. */
    public String diff(int from, int to) {
        return diff(DiffRequest.newBuilder().setFromRevision(from).setToRevision(to));
    }

    private String diff(DiffRequest.Builder request) {
        return caller.read("Config/Diff", request.setName(name), DiffResponse::parseFrom).getDiff();
    }

    /**
     * Makes any later write of a value that does not fit fail with {@code BAD_VALUE}. With both arguments
     * empty, any value is allowed again. Its option is an ACL.
     *
     * @see Schema
     */
    public void setSchema(String format, String jsonSchema, Option... options) {
        var request = SetSchemaRequest.newBuilder().setName(name).setFormat(format).setJsonSchema(jsonSchema);
        caller.write("Config/SetSchema", request, Decoder.NOTHING, options);
    }

    /** What the values must be, if that is declared. */
    public Optional<Schema> schema() {
        var request = GetSchemaRequest.newBuilder().setName(name);
        var wire = caller.read("Config/GetSchema", request, ConfigOuterClass.Schema::parseFrom);
        var schema = new Schema(wire.getFormat(), wire.getJsonSchema());
        return schema.format.isEmpty() ? Optional.empty() : Optional.of(schema);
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
        SortedMap<Long, Subscribers> members = new TreeMap<>();
        var request = SubscribersRequest.newBuilder().setName(name);
        do {
            var page = caller.read("Config/Subscribers", request, SubscribersResponse::parseFrom);
            for (long id : page.getAnsweredList()) {
                members.putIfAbsent(id, new Subscribers(new ArrayList<>(), Optional.empty()));
            }
            page.getSubscribersList().stream()
                    .filter(one -> members.get(one.getMember()).failure.isEmpty())
                    .forEach(one -> members.get(one.getMember()).all.add(Subscriber.of(one)));
            for (long id : page.getUnansweredList()) {
                var silence = new Failure(ErrorKind.CONNECTION_LOST, Outcome.UNKNOWN, "it did not answer");
                members.put(id, new Subscribers(List.of(), Optional.of(silence.toException())));
            }
            request.setAfter(page.getNext());
        } while (request.getAfter() != 0);
        return members;
    }

    /** Waits until every live subscriber has answered for the revision, or for this long. */
    public Rollout waitApplied(int revision, Duration wait) {
        var request = WaitAppliedRequest.newBuilder().setName(name).setRevision(revision);
        return Rollout.await(caller, request, wait);
    }

    /** The same for the gray release and its audience. */
    public Rollout waitGrayApplied(Duration wait) {
        return Rollout.await(caller, WaitAppliedRequest.newBuilder().setName(name).setGray(true), wait);
    }

    private HistoryResponse readHistory() {
        var request = HistoryRequest.newBuilder().setName(name);
        return caller.read("Config/History", request, HistoryResponse::parseFrom);
    }
}
