package latchd;

import static latchd.Option.ephemeral;
import static latchd.Option.parents;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.grpc.ConnectivityState;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** What is particular to Java, and the calls that the conformance suite does not make. */
@EnabledIfEnvironmentVariable(named = "LATCHD", matches = ".+")
@Timeout(120)
class ClientTest {
    private static Server server;
    private static Client client;

    @BeforeAll
    static void start(@TempDir Path directory) throws Exception {
        server = Server.start(directory);
        client = server.builder().sessionTimeout(Duration.ofSeconds(40)).connect();
    }

    @AfterAll
    static void stop() {
        client.close();
        server.close();
    }

    private static LatchdException assertFails(ErrorKind kind, Executable call) {
        var error = assertThrows(LatchdException.class, call);
        assertEquals(kind, error.kind(), error::toString);
        return error;
    }

    private static void until(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) {
            Thread.sleep(10);
        }
    }

    @Test
    void busyCarriersAndABlockedCallbackCostNoSession() throws Exception {
        var isDone = new AtomicBoolean();
        var isBlocked = new CountDownLatch(1);
        var unblock = new CompletableFuture<Void>();
        Duration timeout = Duration.ofSeconds(4);
        try (var own = server.builder().sessionTimeout(timeout).connect(); var held = own.lock("/busy")) {
            held.asked().thenRun(isBlocked::countDown).thenRun(unblock::join);
            client.askToRelease("/busy");
            isBlocked.await();
            for (int count = 0; count < Runtime.getRuntime().availableProcessors(); count++) {
                Thread.startVirtualThread(() -> {
                    while (!isDone.get()) {
                        held.state();
                    }
                });
            }
            Thread.sleep(timeout);
            assertEquals(Optional.empty(), client.tryLock("/busy"));
            client.delete(held.node());
            assertEquals(ErrorKind.LOST, held.lost().toCompletableFuture().get().kind());
            assertFails(ErrorKind.LOST, held::close);
        } finally {
            isDone.set(true);
            unblock.complete(null);
        }
    }

    @Test
    void aLossInterruptsTheHolderAndClosingThrowsInItsPlace() {
        Claim held = client.lock("/interrupted");
        held.interruptOnLoss();
        Thread.startVirtualThread(() -> client.delete(held.node()));
        assertFails(ErrorKind.INTERRUPTED, () -> client.queue("/empty").take());
        assertFails(ErrorKind.LOST, held::close);
        assertFalse(Thread.interrupted());
    }

    /** Takes the hold away, and returns once that has interrupted this thread. */
    private static void loseAndWait(Claim held) {
        held.interruptOnLoss();
        Thread.startVirtualThread(() -> client.delete(held.node()));
        assertThrows(InterruptedException.class, new CountDownLatch(1)::await);
    }

    @Test
    void anInterruptStaysUntilTheLastLostHoldIsClosed() {
        Claim outer = client.lock("/nested/outer");
        Claim inner = client.lock("/nested/inner");
        loseAndWait(outer);
        loseAndWait(inner);
        assertFails(ErrorKind.LOST, inner::close);
        assertTrue(Thread.currentThread().isInterrupted());
        assertFails(ErrorKind.LOST, outer::close);
        assertFalse(Thread.interrupted());
    }

    @Test
    void closingAClientTellsHoldersAndKeepsAnEarlierInterrupt() {
        Client own = server.builder().connect();
        Claim held = own.lock("/closing/lock");
        held.interruptOnLoss();
        var holders = held.lost().thenApply(_ -> client.inspect("/closing/lock").holderCount());
        var left = own.group("/closing/group").join("a", "").lost().toCompletableFuture();
        Thread.currentThread().interrupt();
        own.close();
        assertTrue(left.isDone());
        assertFails(ErrorKind.CLOSED, held::close);
        assertTrue(Thread.interrupted());
        assertEquals(1, holders.toCompletableFuture().join());
    }

    @Test
    void blockedLossCallbacksHoldUpNeitherEachOtherNorClose() throws Exception {
        var entered = new CountDownLatch(2);
        var unblock = new CompletableFuture<Void>();
        try (var own = server.builder().connect()) {
            Claim held = own.lock("/callbacks");
            held.lost().thenRun(entered::countDown).thenRun(unblock::join);
            held.lost().thenRun(entered::countDown).thenRun(unblock::join);
            client.delete(held.node());
            entered.await();
        } finally {
            unblock.complete(null);
        }
    }

    @Test
    void aCacheOutlivesAListenersError() {
        client.create("/listened", "");
        try (var cache = client.treeCache("/listened")) {
            cache.onUpdate(_ -> {
                throw new AssertionError("from a listener");
            });
            for (String path : List.of("/listened/a", "/listened/b")) {
                client.create(path, "");
                cache.waitFor(nodes -> nodes.containsKey(path));
            }
            assertEquals(List.of("a", "b"), cache.children("/listened"));
        }
    }

    @Test
    void anUpdateThatNobodyWaitsForIsKeptUnlessItIsRefused() {
        try (var member = client.group("/updated").join("a", "old")) {
            var waiter = Thread.currentThread();
            var hasGivenUp = new CompletableFuture<Void>();
            // Holds the event loop, so that the interrupt comes before the answer.
            member.kept.edit(request -> {
                while (waiter.getState() != Thread.State.WAITING) {
                    Thread.yield();
                }
                waiter.interrupt();
                hasGivenUp.join();
                return request;
            });
            try {
                assertFails(ErrorKind.INTERRUPTED, () -> member.update("new"));
            } finally {
                hasGivenUp.complete(null);
            }
            assertTrue(Thread.interrupted());
            assertFails(ErrorKind.TOO_LARGE, () -> member.update(new byte[2 << 20]));
            assertEquals("new", member.request().getStatus().toStringUtf8());
        }
    }

    @Test
    void anExitWithdrawsAWaiterAndLeavesALockInUse() throws Exception {
        String java = ProcessHandle.current().info().command().orElseThrow();
        String classes = System.getProperty("java.class.path");
        var command = new ProcessBuilder(
                java, "-XX:TieredStopAtLevel=1", "-cp", classes, Waiter.class.getName(), server.address());
        try (var _ = client.lock("/exit/awaited")) {
            Process waiter = command.start();
            try {
                until(() -> client.inspect("/exit/awaited").waiterCount() == 1 || !waiter.isAlive());
                waiter.destroy();
                waiter.waitFor();
                assertEquals(0, client.inspect("/exit/awaited").waiterCount());
                assertEquals(1, client.inspect("/exit/held").holderCount());
            } finally {
                waiter.destroyForcibly();
            }
        }
    }

    @Test
    void anInterruptedThreadReleasesButStartsNothing() {
        Claim held = client.lock("/released");
        Thread.currentThread().interrupt();
        var refusal = assertFails(ErrorKind.INTERRUPTED, () -> client.create("/unsent", ""));
        held.close();
        assertTrue(Thread.interrupted());
        assertEquals(Outcome.NOT_APPLIED, refusal.outcome());
        assertEquals(HoldState.RELEASED, held.state());
        assertEquals(0, client.inspect("/released").holderCount());
        assertEquals(Optional.empty(), client.exists("/unsent"));
    }

    @Test
    void aClosedTicketLeavesTheWaitQueue() {
        try (var _ = client.lock("/ticket")) {
            var ticket = client.request().lock("/ticket", Option.label("second")).inLine();
            assertTrue(ticket.isWaiting());
            assertEquals("second", client.locks("/ticket").getFirst().waiters().getFirst().label());
            ticket.close();
            assertFails(ErrorKind.CLOSED, ticket::granted);
            assertEquals(0, client.inspect("/ticket").waiterCount());
        }
    }

    @Test
    void anOptionThatDoesNotApplyIsRefused() {
        var refusal = assertFails(ErrorKind.BAD_ARGUMENT, () -> client.set("/options", "", ephemeral()));
        assertEquals("ephemeral is not an option of Tree/Set", refusal.getMessage());
    }

    @Test
    void closingASubscriptionEndsALoopOverIt() {
        var values = client.counter("/looped").watch();
        var iterator = values.iterator();
        assertEquals(0, iterator.next());
        assertEquals(Optional.empty(), values.poll(Duration.ZERO));
        CompletableFuture.runAsync(values::close);
        assertFalse(iterator.hasNext());
    }

    @Test
    void theTreeHasNullDataAclsPagesAndOneShotWatches() {
        client.create("/tree/a", (byte[]) null, parents());
        assertNull(client.get("/tree/a", Option.local()).data());
        try (var watch = client.watchChildrenOnce("/tree")) {
            client.send(Op.create("/tree/b", "", Option.ttl(Duration.ofHours(1)))).toFuture().join();
            assertEquals(List.of("a"), watch.children());
            assertEquals(Event.Kind.CHILDREN_CHANGED, watch.changed().kind());
        }
        String next = client.list("/tree", Option.limit(1)).next().orElseThrow();
        assertEquals(List.of("b"), client.list("/tree", Option.after(next)).names());
        client.setAcl("/tree/a", Acl.readOnly());
        assertEquals(Acl.readOnly(), client.getAcl("/tree/a").acl());
        client.deleteInParts("/tree");
        assertTrue(client.transaction(Op.checkAbsent("/tree"), Op.checkExists("/")).zxid() <= client.sync());
    }

    @Test
    void theDefaultAclReachesRecipesAndSteps() {
        try (var ada = server.builder().digest("ada", "pw").defaultAcl(Acl.creatorOnly()).connect()) {
            ada.counter("/acl-counter").add(1);
            ada.transaction(Op.create("/acl-step", ""), Op.create("/acl-open", "", Acl.open()));
        }
        assertFails(ErrorKind.NO_AUTH, () -> client.counter("/acl-counter").get());
        assertFails(ErrorKind.NO_AUTH, () -> client.get("/acl-step"));
        assertEquals("", client.get("/acl-open").text());
    }

    @Test
    void aGrayReleaseReachesItsAudience() {
        Config config = client.config("gray");
        config.publish("old");
        try (var updates = config.subscribe("one", Map.of("zone", "a"))) {
            updates.next();
            config.startGray("new", new Config.Audience(Map.of("zone", "a"), 100));
            assertEquals("new", updates.next().current().orElseThrow().text());
            assertEquals(100, config.gray().orElseThrow().audience().percent());
            assertEquals("one", config.subscribers().firstEntry().getValue().all().getFirst().id());
        }
        assertEquals(2, config.promoteGray());
        assertEquals("old", config.get(1).text());
        assertEquals(List.of("gray"), client.configNames("gray"));
    }

    @Test
    void aChannelAndACacheFollowTheInstances() throws Exception {
        Service service = client.service("followed");
        var channel = service.channel();
        try (var cache = service.cache()) {
            until(() -> channel.getState(true) == ConnectivityState.TRANSIENT_FAILURE);
            // The member is a gRPC server too.
            try (var registration = service.register(server.address())) {
                until(() -> channel.getState(true) == ConnectivityState.READY);
                registration.update(Instance.at(server.address()).withWeight(3));
                until(() -> cache.instances().values().stream().anyMatch(instance -> instance.weight() == 3));
                registration.drain();
                until(() -> channel.getState(true) != ConnectivityState.READY);
                service.undrain(registration.id());
                until(() -> channel.getState(true) == ConnectivityState.READY);
            }
        } finally {
            channel.shutdownNow();
        }
    }
}
