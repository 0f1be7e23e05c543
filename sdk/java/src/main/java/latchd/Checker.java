package latchd;

import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.UnaryOperator;
import latchd.engine.Background;
import latchd.engine.Failure;
import latchd.engine.Kept;
import latchd.v1.RegistryOuterClass.RegisterRequest;
import latchd.v1.RegistryOuterClass.SetHealthRequest;

/**
 * Runs a registration's check, and reports each change of health. Checks go on while a report waits, so that
 * a new session registers the instance as it is by then.
 */
final class Checker {
    static final String UNCHECKED = "its check has not passed yet";

    private static final int REASON_LENGTH = 1024;
    /** A run that ignores its interrupt keeps its thread. */
    private static final int MOST_RUNS = 8;

    private final Check check;
    private final Kept kept;
    private final Semaphore runs = new Semaphore(MOST_RUNS);
    /** The latest change, until a report of it succeeds. */
    private SetHealthRequest unreported;
    private boolean isReporting;

    private Checker(Check check, Kept kept) {
        this.check = check;
        this.kept = kept;
    }

    static void start(Check check, Kept kept) {
        Background.EXECUTOR.execute(new Checker(check, kept)::follow);
    }

    private boolean isWanted() {
        HoldState state = kept.state();
        return state == HoldState.HELD || state == HoldState.SUSPENDED;
    }

    private void follow() {
        Boolean isHealthy = null;
        long passes = 0;
        long failures = 0;
        try {
            while (isWanted()) {
                long start = System.nanoTime();
                String reason = once();
                boolean hasPassed = reason.isEmpty();
                passes = hasPassed ? passes + 1 : 0;
                failures = hasPassed ? 0 : failures + 1;
                boolean isDecided = passes >= check.passes() || failures >= check.failures();
                if (isDecided && !Boolean.valueOf(hasPassed).equals(isHealthy)) {
                    isHealthy = hasPassed;
                    note(reason);
                }
                report();
                Thread.sleep(check.interval().minusNanos(System.nanoTime() - start));
            }
        } catch (InterruptedException _) {
            note("its check was interrupted for good");
            report();
        }
    }

    /** Gives the reason for a failure, or nothing. */
    private String once() throws InterruptedException {
        if (!runs.tryAcquire()) {
            return "its check failed: " + MOST_RUNS + " earlier runs still hang";
        }
        var run = new FutureTask<>(check.probe());
        Background.EXECUTOR.execute(() -> {
            run.run();
            runs.release();
        });
        try {
            Boolean result = run.get(TimeUnit.NANOSECONDS.convert(check.timeout()), TimeUnit.NANOSECONDS);
            return Boolean.TRUE.equals(result) ? "" : "its check failed: it gave " + result;
        } catch (ExecutionException error) {
            String why = error.getCause().toString();
            return "its check failed: " + why.substring(0, Math.min(why.length(), REASON_LENGTH));
        } catch (TimeoutException _) {
            return "its check timed out after " + check.timeout().toMillis() + "ms";
        } finally {
            run.cancel(true);
        }
    }

    private synchronized void note(String reason) {
        if (!reason.isEmpty()) {
            Background.warn("an instance is unhealthy: " + reason);
        }
        var request = (RegisterRequest) kept.request();
        var change = SetHealthRequest.newBuilder().setService(request.getService()).setUnhealthy(reason);
        unreported = change.setId(request.getInstance().getId()).build();
        kept.edit(before -> {
            var after = ((RegisterRequest) before).toBuilder();
            after.getInstanceBuilder().setUnhealthy(reason);
            return after.build();
        });
    }

    /** It queues its write under the lock, so that it cannot pass a registration that has later news. */
    private synchronized void report() {
        SetHealthRequest sent = unreported;
        if (sent != null && !isReporting && isWanted()) {
            isReporting = true;
            kept.update("Registry/SetHealth", sent, UnaryOperator.identity())
                    .thenAcceptAsync(answer -> reported(sent, answer.failure()), Background.EXECUTOR);
        }
    }

    /** A report that has failed is sent again after the next run. */
    private synchronized void reported(SetHealthRequest sent, Failure failure) {
        isReporting = false;
        if (sent != unreported) {
            report();
        } else if (failure == null) {
            unreported = null;
        } else if (!failure.isPassing() && !failure.is(ErrorKind.NO_NODE) && isWanted()) {
            // Between two sessions there is no instance.
            Background.warn("cannot report an instance's health yet: " + failure.toException().getMessage());
        }
    }
}
