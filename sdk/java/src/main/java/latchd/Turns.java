package latchd;

import java.util.function.Supplier;
import latchd.engine.Background;
import latchd.engine.Failure;
import latchd.engine.Kept;
import latchd.engine.Waits;

/** Leadership in turns. */
final class Turns {
    private Turns() {}

    static void lead(Supplier<Claim> stand, Term term) {
        boolean standsAgain = true;
        while (standsAgain) {
            standsAgain = serve(awaitElection(stand), term);
        }
    }

    private static Claim awaitElection(Supplier<Claim> stand) {
        while (true) {
            try {
                return stand.get();
            } catch (LatchdException error) {
                boolean isPassing = new Failure(error.reason(), error.outcome(), "").isPassing();
                if (!isPassing && error.kind() != ErrorKind.LOST) {
                    throw error;
                }
                // After an interrupt, this throws.
                Waits.sleep(Kept.RETRY_PAUSE_MS);
            }
        }
    }

    private static boolean serve(Claim leadership, Term term) {
        try {
            leadership.interruptOnLoss();
            return term.lead(leadership) || leadership.state() == HoldState.LOST;
        } catch (InterruptedException | RuntimeException error) {
            if (error instanceof InterruptedException) {
                // Resigning clears it again if the loss was its only cause.
                Thread.currentThread().interrupt();
            }
            if (leadership.state() == HoldState.LOST) {
                Background.warn("a term as leader was lost, and ended with " + error);
                return true;
            }
            throw error instanceof RuntimeException own ? own : Failure.interrupted(Outcome.NOT_APPLIED);
        } finally {
            resign(leadership);
        }
    }

    private static void resign(Claim leadership) {
        try {
            leadership.close();
        } catch (LatchdException _) {
            return; // The term is over either way.
        }
    }
}
