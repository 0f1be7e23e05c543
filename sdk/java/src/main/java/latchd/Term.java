package latchd;

/** The work of a leader, for {@link Client#leadInTurns}. */
@FunctionalInterface
public interface Term {
    /**
     * Leads, and gives whether to stand again. If the leadership is lost, the thread is interrupted, and it
     * stands again however this ends.
     */
    boolean lead(Claim leadership) throws InterruptedException;
}
