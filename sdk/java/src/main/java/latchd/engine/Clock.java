package latchd.engine;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongSupplier;
import java.util.function.Supplier;

/**
 * Nanoseconds that run on while the machine is suspended, as {@link System#nanoTime} may not. A suspend shows
 * as a jump of the wall clock. Where the system tells its uptime, that says whether the wall clock was only
 * set. Elsewhere every forward jump counts, which can end a session early but never late.
 */
public final class Clock {
    public static final Clock SYSTEM =
            new Clock(System::nanoTime, () -> System.currentTimeMillis() * 1_000_000, Clock::readUptime);

    /** Above the resolution of the wall clock and of the uptime. */
    private static final long TOLERANCE = 20_000_000;

    /** How far the other clocks are ahead of the monotonic one, and how much time that has missed. */
    private record Leads(long wall, OptionalLong uptime, long missed) {}

    private final LongSupplier monotonic;
    private final LongSupplier wall;
    private final Supplier<OptionalLong> uptime;
    private final AtomicReference<Leads> leads;

    Clock(LongSupplier monotonic, LongSupplier wall, Supplier<OptionalLong> uptime) {
        this.monotonic = monotonic;
        this.wall = wall;
        this.uptime = uptime;
        this.leads = new AtomicReference<>(measure());
    }

    long now() {
        Leads known = leads.get();
        long reading = monotonic.getAsLong();
        if (Math.abs(wall.getAsLong() - reading - known.wall) < TOLERANCE) {
            return reading + known.missed;
        }
        return leads.updateAndGet(this::afterJump).missed + monotonic.getAsLong();
    }

    private Leads afterJump(Leads before) {
        Leads after = measure();
        long jump = before.uptime.isPresent() && after.uptime.isPresent()
                ? after.uptime.getAsLong() - before.uptime.getAsLong()
                : after.wall - before.wall;
        return new Leads(after.wall, after.uptime, before.missed + (jump < TOLERANCE ? 0 : jump));
    }

    /** Tries again if the thread was paused between the readings. */
    private Leads measure() {
        for (int triesLeft = 16; true; triesLeft--) {
            long start = monotonic.getAsLong();
            long wallLead = wall.getAsLong() - start;
            OptionalLong sinceBoot = uptime.get();
            if (monotonic.getAsLong() - start < TOLERANCE / 2 || triesLeft == 0) {
                return new Leads(wallLead, sinceBoot.stream().map(time -> time - start).findAny(), 0);
            }
        }
    }

    private static OptionalLong readUptime() {
        try (var file = new FileInputStream("/proc/uptime")) {
            String seconds = new String(file.readAllBytes(), StandardCharsets.US_ASCII).split(" ")[0];
            return OptionalLong.of((long) (Double.parseDouble(seconds) * 1e9));
        } catch (IOException | NumberFormatException _) {
            return OptionalLong.empty();
        }
    }
}
