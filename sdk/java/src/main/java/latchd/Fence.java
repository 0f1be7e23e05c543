package latchd;

import latchd.v1.Types;

/** A path and a token. A write with this option applies only while that token holds, or is {@code FENCED}. */
public record Fence(String path, long token) implements Option {
    Types.Fence toWire() {
        return Types.Fence.newBuilder().setPath(path).setToken(token).build();
    }
}
