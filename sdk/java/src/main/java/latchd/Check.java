package latchd;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import latchd.engine.Failure;

/**
 * Says whether an instance can take work. It runs beside the instance. Start with {@link #of}.
 *
 * @param probe fails if it gives false, times out, or throws, which operators see as the reason
 * @param interval from the start of one run to that of the next, which also waits for its end
 * @param timeout a run that takes longer is interrupted, and has failed
 * @param failures so many failures in a row make the instance unhealthy
 * @param passes so many passes in a row make it healthy
 */
public record Check(Callable<Boolean> probe, Duration interval, Duration timeout, int failures, int passes) {
    /** Refuses a time or a number that is not positive. */
    public Check {
        Objects.requireNonNull(probe);
        if (!interval.isPositive() || !timeout.isPositive()) {
            throw Failure.badArgument("a check's interval and timeout must be more than 0");
        }
        Fields.atLeast(1, "failures", failures);
        Fields.atLeast(1, "passes", passes);
    }

    /** A check that runs every second and may take as long. Three failures count, and one pass. */
    public static Check of(Callable<Boolean> probe) {
        return new Check(probe, Duration.ofSeconds(1), Duration.ofSeconds(1), 3, 1);
    }

    /** This check with another interval. */
    public Check withInterval(Duration other) {
        return new Check(probe, other, timeout, failures, passes);
    }

    /** This check with another timeout. */
    public Check withTimeout(Duration other) {
        return new Check(probe, interval, other, failures, passes);
    }

    /** This check with another number of failures. */
    public Check withFailures(int other) {
        return new Check(probe, interval, timeout, other, passes);
    }

    /** This check with another number of passes. */
    public Check withPasses(int other) {
        return new Check(probe, interval, timeout, failures, other);
    }
}
