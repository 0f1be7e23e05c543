package latchd;

/** A znode that was just made. Its path has the suffix if it is sequential. */
public record Created(String path, Stat stat) {}
