package latchd;

/** How a hold stands. */
public enum HoldState {
    /** It is yours. */
    HELD,
    /**
     * The connection is down. Nobody else is granted it before it is reported lost, but the client would not
     * hear if its node were deleted.
     */
    SUSPENDED,
    /** It is gone for good. */
    LOST,
    /** You have given it back. */
    RELEASED
}
