package latchd;

import com.google.protobuf.ByteString;

/** Something that carries bytes. */
public interface Data {
    /** The bytes, not copied. A znode may have null, which ZooKeeper tells from empty. */
    ByteString data();

    /** A copy of the bytes, with null as empty. */
    default byte[] bytes() {
        return data() == null ? new byte[0] : data().toByteArray();
    }

    /** The bytes as UTF-8, with null as empty. */
    default String text() {
        return data() == null ? "" : data().toStringUtf8();
    }
}
