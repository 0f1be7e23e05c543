package latchd;

import com.google.protobuf.ByteString;
import java.time.Instant;
import latchd.v1.ConfigOuterClass;

/**
 * One value of a config.
 *
 * @param revision counts from 1
 * @param gray it is a gray release, and has the number that it will get if it is promoted
 * @param author whom the writer had logged in as, or else its IP address
 */
public record Revision(
        int revision,
        ByteString data,
        long zxid,
        Instant published,
        boolean gray,
        String author,
        String message)
        implements Data {
    static Revision of(ConfigOuterClass.Revision wire) {
        Instant published = Instant.ofEpochMilli(wire.getPublishedMs());
        return new Revision(
                wire.getRevision(),
                wire.getValue(),
                wire.getZxid(),
                published,
                wire.getGray(),
                wire.getAuthor(),
                wire.getMessage());
    }
}
