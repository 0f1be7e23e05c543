package latchd;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import java.util.UUID;
import latchd.engine.Engine;
import latchd.engine.UnaryCall.Repeat;
import latchd.v1.ConfigOuterClass;
import latchd.v1.ConfigOuterClass.AcknowledgeConfigRequest;
import latchd.v1.ConfigOuterClass.SubscribeResponse;

/** One subscription to a config: its answers, and its cache file. */
final class ConfigSubscriber {
    /** The server keeps no more of a reason. */
    private static final int MAX_REASON = 1024;

    final String key = UUID.randomUUID().toString();

    private final Engine engine;
    private final String name;
    /** Null if there is none. */
    private final CacheFile file;
    private AcknowledgeConfigRequest lastAnswer;
    /** With a file: the latest revision that was heard, and what the file had before it. */
    private ConfigOuterClass.Revision latest;
    private ConfigOuterClass.Revision beforeLatest;

    ConfigSubscriber(Engine engine, String name, CacheFile file) {
        this.engine = engine;
        this.name = name;
        this.file = file;
    }

    /** Gives null for a message that is not an update. */
    synchronized SubscribeResponse hear(ByteString message) throws InvalidProtocolBufferException {
        var response = SubscribeResponse.parseFrom(message);
        if (response.getAcknowledgeAgain()) {
            sendLastAnswer();
            return null;
        }
        if (file != null) {
            latest = response.hasCurrent() ? response.getCurrent() : null;
            beforeLatest = file.kept();
            file.keep(latest);
        }
        return response;
    }

    /** {@code rejection} is null if the revision is applied. */
    synchronized void answer(long zxid, String rejection) {
        // It may have been kept before a restart, or before this answer.
        if (rejection != null && beforeLatest != null && beforeLatest.getZxid() == zxid) {
            beforeLatest = null;
        }
        if (latest != null && latest.getZxid() == zxid) {
            file.keep(rejection == null ? latest : beforeLatest);
        }
        var answer = AcknowledgeConfigRequest.newBuilder().setName(name).setKey(key).setZxid(zxid);
        if (rejection != null) {
            answer.setRejection(rejection.substring(0, Math.min(rejection.length(), MAX_REASON)));
        }
        lastAnswer = answer.build();
        sendLastAnswer();
    }

    /** If it gets lost, the subscription is resumed too, and the server then asks for it again. */
    private void sendLastAnswer() {
        if (lastAnswer != null) {
            engine.call("Config/Acknowledge", lastAnswer, Repeat.ANYWHERE);
        }
    }
}
