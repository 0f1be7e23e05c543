package latchd;

import java.time.Instant;
import latchd.v1.Types;

/**
 * A znode's metadata, as in ZooKeeper.
 *
 * @param czxid the write that created it
 * @param mzxid the write that last changed its data
 * @param pzxid the write that last added or removed a child
 * @param version how often its data has changed
 * @param cversion how often its children have changed
 * @param aversion how often its ACL has changed
 * @param ephemeralOwner the session that owns an ephemeral node, else 0
 */
public record Stat(
        long czxid,
        long mzxid,
        long pzxid,
        Instant ctime,
        Instant mtime,
        int version,
        int cversion,
        int aversion,
        long ephemeralOwner,
        int dataLength,
        int numChildren) {
    static Stat of(Types.Stat stat) {
        return new Stat(
                stat.getCzxid(),
                stat.getMzxid(),
                stat.getPzxid(),
                Instant.ofEpochMilli(stat.getCtimeMs()),
                Instant.ofEpochMilli(stat.getMtimeMs()),
                stat.getVersion(),
                stat.getCversion(),
                stat.getAversion(),
                stat.getEphemeralOwner(),
                stat.getDataLength(),
                stat.getNumChildren());
    }
}
