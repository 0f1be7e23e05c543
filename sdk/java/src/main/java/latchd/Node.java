package latchd;

import com.google.protobuf.ByteString;

/** A znode as it was read. */
public record Node(ByteString data, Stat stat) implements Data {}
