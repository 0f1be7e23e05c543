package latchd.engine;

import com.google.protobuf.Message;
import io.netty.channel.EventLoop;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.LongFunction;
import latchd.LatchdException;
import latchd.Outcome;
import latchd.engine.UnaryCall.Repeat;
import latchd.v1.SessionOuterClass.ReleaseRequest;

/** What the rest of the client holds of the engine. Any thread may call it. */
public final class Engine {
    /** After so many tasks, the loop's timers and sockets have a turn. */
    private static final int TASKS_PER_TURN = Table.WINDOW;
    /** A callback may block, or itself wait for the close. */
    private static final long MAX_CALLBACK_WAIT_MS = 2000;
    private static final String RELEASE = "Session/Release";

    public final Losses losses = new Losses();

    private final Settings settings;
    private final EventLoop loop = Transport.LOOPS.next();
    private final Queue<Runnable> inbox = new ConcurrentLinkedQueue<>();
    private final AtomicBoolean isDrainDue = new AtomicBoolean();
    private final State state;
    private final Driver driver;

    private Engine(Settings settings) {
        this.settings = settings;
        this.state = new State(settings.clock());
        this.driver = new Driver(settings, loop, state);
    }

    /** Connects, and stays connected until it is closed. */
    public static Engine start(Settings settings) {
        var engine = new Engine(settings);
        engine.post(engine.driver::search);
        try {
            Waits.await(engine.driver.started, Outcome.NOT_APPLIED).orThrow();
            return engine;
        } catch (LatchdException error) {
            engine.close();
            throw error;
        }
    }

    public Settings settings() {
        return settings;
    }

    /** The session, if it is valid by the clock. */
    public Optional<Session> session() {
        return Optional.ofNullable(state.session()).filter(session -> !session.isOver());
    }

    public Optional<Address> server() {
        return Optional.ofNullable(driver.server());
    }

    /** Queues a unary call now, so that calls apply in the order in which they were made. */
    public CompletableFuture<Answer> call(String method, Message request, Repeat repeat) {
        var answer = new CompletableFuture<Answer>();
        submit(new UnaryCall(method, request, repeat, answer));
        return answer;
    }

    /** Asks for a hold. However that ends, it must be released. */
    public HoldCall hold(String method, Message request) {
        return submit(new HoldCall(method, request, settings.clock()));
    }

    public Feed subscribe(String method, Message request) {
        return submit(new Feed(this, method, request));
    }

    /** Gives a hold up, granted or not. The answer is a failure if it was lost before. */
    public CompletableFuture<Answer> release(HoldCall hold) {
        return release(hold, RELEASE, Engine::releaseRequest);
    }

    /** The same by another method, whose {@code request} is given the hold's id. */
    public CompletableFuture<Answer> release(HoldCall hold, String method, LongFunction<Message> request) {
        var answer = new CompletableFuture<Answer>();
        post(() -> state.release(hold, method, request, answer));
        return answer;
    }

    /** Asks for a hold in place of one that was granted, whose release follows in case that fails. */
    public HoldCall exchange(HoldCall hold, String method, LongFunction<Message> request) {
        var next = new HoldCall(method, request.apply(hold.id), settings.clock());
        post(() -> {
            state.submit(next);
            state.release(hold, RELEASE, Engine::releaseRequest, new CompletableFuture<>());
        });
        return next;
    }

    private static Message releaseRequest(long hold) {
        return ReleaseRequest.newBuilder().setHold(hold).build();
    }

    /** Holders hear of their loss before the server is told. */
    public CompletableFuture<Answer> close() {
        post(() -> {
            state.beginClosing();
            // Posted, since kept holds post their losses.
            post(() -> losses.told().whenComplete((_, _) -> post(state::close)));
            postAfter(MAX_CALLBACK_WAIT_MS, state::close);
        });
        return state.closed;
    }

    <C extends Call> C submit(C call) {
        post(() -> state.submit(call));
        return call;
    }

    void unsubscribe(Feed feed) {
        post(() -> state.table.unsubscribe(feed));
    }

    /** Runs a task on the event loop, after those that were posted before. */
    void post(Runnable task) {
        inbox.add(task);
        scheduleDrain();
    }

    void postAfter(long milliseconds, Runnable task) {
        loop.schedule(() -> post(task), milliseconds, TimeUnit.MILLISECONDS);
    }

    private void scheduleDrain() {
        if (isDrainDue.compareAndSet(false, true)) {
            loop.execute(this::drain);
        }
    }

    /** All that callers have queued meanwhile leaves in one message. */
    private void drain() {
        isDrainDue.set(false);
        for (int turn = 0; turn < TASKS_PER_TURN && !inbox.isEmpty(); turn++) {
            // A caller that has seen the deadline pass must find itself in the next session.
            state.expireIfDue();
            inbox.remove().run();
        }
        driver.flush();
        if (!inbox.isEmpty()) {
            scheduleDrain();
        }
    }
}
