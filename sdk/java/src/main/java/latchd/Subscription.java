package latchd;

import com.google.protobuf.ByteString;
import java.time.Duration;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import latchd.engine.Failure;
import latchd.engine.Feed;

/**
 * Updates, with no gap and no repeat. It survives reconnects and expired sessions, and waits through an
 * outage. When 8 MiB are unread, it pauses until its consumer has caught up.
 *
 * <p>One thread at a time may read it. Any may close it, which ends a loop over it.
 */
public final class Subscription<T> implements Iterable<T>, AutoCloseable {
    private final Feed feed;
    private final Decoder<T> fold;
    /** An update that was taken from the feed, and not yet by the consumer. */
    private T ahead;

    Subscription(Feed feed, Decoder<T> fold) {
        this.feed = feed;
        this.fold = fold;
    }

    static <T> Subscription<T> start(Feed feed, Decoder<T> fold) {
        return start(feed, fold, Long.MAX_VALUE, null);
    }

    /** {@code fallback} is the first update if the feed has none within so many nanoseconds. */
    static <T> Subscription<T> start(Feed feed, Decoder<T> fold, long patience, T fallback) {
        var subscription = new Subscription<>(feed, fold);
        try {
            if (!subscription.fill(patience)) {
                subscription.ahead = fallback;
            }
            return subscription;
        } catch (RuntimeException error) {
            subscription.close();
            throw error;
        }
    }

    /** Waits for the next update. It fails with {@code CLOSED} if there will be none. */
    public T next() {
        return poll(Duration.ofNanos(Long.MAX_VALUE)).orElseThrow();
    }

    /** The same, but gives nothing after waiting this long. */
    public Optional<T> poll(Duration timeout) {
        if (!fill(Math.max(0, TimeUnit.NANOSECONDS.convert(timeout))) && feed.isOver()) {
            throw Failure.rejected(ErrorKind.CLOSED, "the subscription is over").toException();
        }
        return Optional.ofNullable(take());
    }

    /** Its {@code hasNext} waits for the next update, and is false once the subscription is closed. */
    @Override
    public Iterator<T> iterator() {
        return new Iterator<>() {
            @Override
            public boolean hasNext() {
                return fill(Long.MAX_VALUE);
            }

            @Override
            public T next() {
                if (ahead == null && !hasNext()) {
                    throw new NoSuchElementException();
                }
                return take();
            }
        };
    }

    /** The updates as a stream, which closes the subscription when it is closed. */
    public Stream<T> stream() {
        var updates = Spliterators.spliteratorUnknownSize(iterator(), Spliterator.ORDERED);
        return StreamSupport.stream(updates, false).onClose(this::close);
    }

    @Override
    public void close() {
        feed.close();
    }

    private boolean fill(long nanoseconds) {
        long start = System.nanoTime();
        while (ahead == null) {
            ByteString message = feed.poll(nanoseconds - (System.nanoTime() - start));
            if (message == null) {
                return false;
            }
            ahead = fold.decode(message);
        }
        return true;
    }

    private T take() {
        T update = ahead;
        ahead = null;
        return update;
    }
}
