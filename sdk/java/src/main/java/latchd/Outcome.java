package latchd;

/** What became of a request that failed. */
public enum Outcome {
    /** It was refused and changed nothing. The same request would be refused again. */
    REJECTED,
    /** It changed nothing, and is safe to send again. */
    NOT_APPLIED,
    /** It may have taken effect. Read before you write again. */
    UNKNOWN
}
