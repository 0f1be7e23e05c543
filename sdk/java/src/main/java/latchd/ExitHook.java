package latchd;

import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import latchd.engine.Background;

/** Withdraws waiting requests when the program exits. A hold that it was given may be in use, and stays. */
final class ExitHook {
    private static final long MAX_WAIT_SECONDS = 5;
    private static final Set<Ticket<?>> TICKETS = ConcurrentHashMap.newKeySet();

    static {
        try {
            Runtime.getRuntime().addShutdownHook(new Thread(null, ExitHook::run, "latchd-exit", 0, false));
        } catch (IllegalStateException _) {
            Background.warn("the program is exiting, so a request that still waits will not be withdrawn");
        }
    }

    private ExitHook() {}

    /** Keeps the ticket only until it is over. */
    static void watch(Ticket<?> ticket) {
        TICKETS.add(ticket);
        ticket.over.thenRun(() -> TICKETS.remove(ticket));
    }

    private static void run() {
        var tickets = TICKETS.stream().toList();
        tickets.forEach(Ticket::close);
        CompletableFuture.allOf(tickets.stream().map(each -> each.over).toArray(CompletableFuture<?>[]::new))
                .completeOnTimeout(null, MAX_WAIT_SECONDS, TimeUnit.SECONDS)
                .join();
    }
}
