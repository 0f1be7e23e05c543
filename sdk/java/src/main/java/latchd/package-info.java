/**
 * The Java client of latchd. Start at {@link latchd.Latchd#connect(String)}.
 *
 * <p>Calls block, and suit virtual threads. They fail with the unchecked {@link latchd.LatchdException}, also
 * when the thread is interrupted. Everything but a {@link latchd.Builder} and the reading of a {@link
 * latchd.Subscription} is safe to share between threads.
 */
package latchd;
