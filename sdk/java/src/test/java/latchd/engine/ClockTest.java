package latchd.engine;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;

class ClockTest {
    private static final long SECOND = 1_000_000_000;

    private long wall;
    private long uptime;

    private Session sessionOn(Clock clock) {
        return new Session(clock, 1, Duration.ofSeconds(10), clock.now() + 9 * SECOND);
    }

    @Test
    void aSuspendEndsASessionForGood() {
        Session session = sessionOn(new Clock(() -> 0, () -> wall, () -> OptionalLong.of(uptime)));
        wall += 5 * SECOND;
        uptime += 5 * SECOND;
        assertEquals(4 * SECOND, session.validFor());
        wall += 5 * SECOND;
        uptime += 5 * SECOND;
        assertTrue(session.isOver());
        session.renew(100 * SECOND);
        assertTrue(session.isOver());
    }

    @Test
    void aWallClockThatIsOnlySetEndsNoSession() {
        Session session = sessionOn(new Clock(() -> 0, () -> wall, () -> OptionalLong.of(uptime)));
        wall += 3600 * SECOND;
        assertFalse(session.isOver());
    }

    @Test
    void withNoUptimeOnlyForwardJumpsCount() {
        Session session = sessionOn(new Clock(() -> 0, () -> wall, OptionalLong::empty));
        wall -= 3600 * SECOND;
        assertEquals(9 * SECOND, session.validFor());
        wall += 10 * SECOND;
        assertTrue(session.isOver());
    }
}
