package latchd.engine;

import io.netty.channel.EventLoop;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import latchd.ErrorKind;
import latchd.Outcome;
import latchd.v1.SessionOuterClass.Calls;
import latchd.v1.SessionOuterClass.HeartbeatRequest;
import latchd.v1.SessionOuterClass.Replies;
import latchd.v1.SessionOuterClass.SessionInfo;
import latchd.v1.SessionOuterClass.SessionRequest;
import latchd.v1.SessionOuterClass.Validity;

/** Keeps a stream to some member: it connects, reads replies and sends heartbeats. Times are nanoseconds. */
final class Driver {
    /**
     * A heartbeat goes after a quarter of the timeout and is overdue a quarter later, which leaves nearly
     * half of it for finding another member.
     */
    private static final int HEARTBEATS_PER_TIMEOUT = 4;
    private static final long MAX_FIRST_ATTEMPT = 2_000_000_000;
    private static final long FIRST_PAUSE = 10_000_000;
    private static final long MAX_PAUSE = 500_000_000;
    /** Timers stand still while the machine is suspended, so the driver looks at the clock this often. */
    private static final long CLOCK_CHECK = 100_000_000;

    private enum Phase {
        PAUSED,
        DIALLING,
        OPENING,
        CONNECTED
    }

    final CompletableFuture<Answer> started = new CompletableFuture<>();

    private final Settings settings;
    private final Clock clock;
    private final EventLoop loop;
    private final State state;
    private final Servers servers;
    private Phase phase = Phase.PAUSED;
    /** When the pause ends, the attempt has taken too long, or the next heartbeat goes. */
    private long due;
    private long timerDue;
    private Future<?> timer = CompletableFuture.completedFuture(null);

    // The search for a member.
    private final List<String> failuresOfRound = new ArrayList<>();
    private long searchEnds;
    private long patience;
    private boolean wasSlow;
    private long pause;

    // The stream.
    private Link link;
    private Address address;
    private volatile Address server;
    private long sessionsEndedBefore;
    private long connectedAt;
    /** The first message counts as heartbeat 0. */
    private long heartbeat;
    private long heartbeatSent;
    private boolean isHeartbeatAnswered;

    Driver(Settings settings, EventLoop loop, State state) {
        this.settings = settings;
        this.clock = settings.clock();
        this.loop = loop;
        this.state = state;
        this.servers = new Servers(settings);
    }

    /** Null while no member serves. Any thread may ask. */
    Address server() {
        return server;
    }

    /** Begins to go round the members, until one serves, one refuses for good, or the time is up. */
    void search() {
        failuresOfRound.clear();
        wasSlow = false;
        searchEnds = clock.now() + settings.connectTimeout().toNanos();
        patience = Math.min(MAX_FIRST_ATTEMPT, heartbeatPeriod());
        backOff();
    }

    /** Sends what is queued, as far as the member keeps up. */
    void flush() {
        if (checkLink() && phase == Phase.CONNECTED) {
            while (state.table.hasUnsent() && link.isReady()) {
                link.send(state.table.nextBatch());
            }
        }
    }

    void onReady() {
        if (checkLink() && phase == Phase.DIALLING) {
            phase = Phase.OPENING;
            Calls.Builder first = Calls.newBuilder();
            if (settings.sessionTimeout() != null) {
                first.setSession(SessionRequest.newBuilder()
                        .setTimeoutMs((int) settings.sessionTimeout().toMillis())
                        .setResumeKey(state.resumeKey()));
            }
            heartbeat = 0;
            heartbeatSent = clock.now();
            link.send(first);
        }
        flush();
    }

    void onReplies(Replies message) {
        if (!checkLink()) {
            return;
        }
        if (phase != Phase.CONNECTED) {
            attach(message);
        } else {
            Validity validity = message.getValidity();
            if (message.hasValidity() && validity.getId() == heartbeat) {
                isHeartbeatAnswered = true;
                state.renew(heartbeatSent, validity.getValidForMs());
                servers.learn(address, validity.getMembersList());
            }
            servers.learn(address, message.getMembersList());
            state.receive(message.getRepliesList());
        }
        flush();
    }

    void onClose(Failure failure) {
        if (checkLink()) {
            leave(failure);
        }
    }

    /** Looks at the deadline, and says whether there is a stream that may still speak for the session. */
    private boolean checkLink() {
        state.expireIfDue();
        if (link != null && sessionsEndedBefore != state.sessionsEnded()) {
            leave(Failure.connectionLost("the session ended"));
        }
        return link != null;
    }

    private void onTimer() {
        excuseDelaySince(timerDue);
        checkLink();
        if (clock.now() - due >= 0 && !state.closed.isDone()) {
            switch (phase) {
                case PAUSED -> dial();
                case DIALLING, OPENING -> {
                    wasSlow = true;
                    leave(Failure.connectionLost("no answer in " + patience / 1_000_000 + " ms"));
                }
                case CONNECTED -> sendHeartbeat();
            }
        }
        setTimer(due);
    }

    /**
     * A JVM's first connection loads some thousands of classes, which on a small share of a core takes
     * seconds. That time must not count against a member, or against the connect timeout.
     */
    private void excuseDelaySince(long moment) {
        if (!started.isDone()) {
            long delay = Math.max(0, clock.now() - moment);
            searchEnds += delay;
            due += phase == Phase.PAUSED ? 0 : delay;
        }
    }

    private void setTimer(long at) {
        due = at;
        timer.cancel(false);
        if (!state.closed.isDone()) {
            Session session = state.session();
            long check = session == null ? CLOCK_CHECK : Math.min(CLOCK_CHECK, session.validFor());
            long delay = Math.clamp(due - clock.now(), 0, check);
            timerDue = clock.now() + delay;
            timer = loop.schedule(this::onTimer, delay, TimeUnit.NANOSECONDS);
        }
    }

    private void dial() {
        address = servers.next();
        sessionsEndedBefore = state.sessionsEnded();
        phase = Phase.DIALLING;
        if (state.session() != null) {
            // A member that hangs must not use up the validity, which another could still renew.
            patience = Math.min(patience, heartbeatPeriod());
        }
        try {
            long start = clock.now();
            due = start + patience;
            link = new Link(this, settings, address, loop);
            excuseDelaySince(start);
        } catch (RuntimeException error) {
            // gRPC refuses some host names outright. The other members must still get their turn.
            leave(Failure.connectionLost(String.valueOf(error.getMessage())));
        }
    }

    private void attach(Replies first) {
        SessionInfo info = first.hasSession() ? first.getSession() : null;
        boolean isNew = state.session() == null;
        state.attach(info, heartbeatSent);
        servers.learn(address, (info == null ? first.getValidity() : info.getValidity()).getMembersList());
        if (info != null && isNew && info.getTimeoutMs() < settings.sessionTimeout().toMillis()) {
            Background.warn("latchd granted a shorter session timeout: " + info.getTimeoutMs()
                    + " ms rather than " + settings.sessionTimeout().toMillis() + " ms");
        }
        phase = Phase.CONNECTED;
        server = address;
        connectedAt = clock.now();
        isHeartbeatAnswered = true;
        setTimer(heartbeatSent + heartbeatPeriod());
        if (checkLink()) {
            started.complete(Answer.DONE);
        }
    }

    private void sendHeartbeat() {
        if (!isHeartbeatAnswered) {
            leave(Failure.connectionLost("the member did not answer a heartbeat"));
            return;
        }
        isHeartbeatAnswered = false;
        // Noted before it is sent, since the validity counts from then.
        heartbeatSent = clock.now();
        due = heartbeatSent + heartbeatPeriod();
        link.send(state.table.nextBatch().setHeartbeat(HeartbeatRequest.newBuilder().setId(++heartbeat)));
    }

    private long heartbeatPeriod() {
        Session session = state.session();
        Duration timeout = session == null ? Settings.DEFAULT_SESSION_TIMEOUT : session.timeout();
        return timeout.toNanos() / HEARTBEATS_PER_TIMEOUT;
    }

    private void leave(Failure failure) {
        boolean wasConnected = phase == Phase.CONNECTED;
        phase = Phase.PAUSED;
        server = null;
        if (link != null) {
            link.close();
            link = null;
        }
        state.detach(failure);
        if (state.closed.isDone()) {
            timer.cancel(false);
        } else if (wasConnected && started.isDone()) {
            Background.debug("left " + address + ": " + failure.message());
            // A member that accepts streams only to fail them must not make the driver spin.
            pause = clock.now() - connectedAt < MAX_PAUSE ? pause : 0;
            search();
        } else if (failure.is(ErrorKind.AUTH_FAILED)
                || failure.is(ErrorKind.AUTH_REQUIRED)
                || failure.is(ErrorKind.BAD_ARGUMENT)) {
            searchFailed(failure);
        } else {
            failuresOfRound.add(address + ": " + failure.message());
            if (failuresOfRound.size() < servers.all().size()) {
                setTimer(clock.now());
            } else {
                endRound();
            }
        }
    }

    private void endRound() {
        long left = searchEnds - clock.now();
        if (left <= 0) {
            String message = "cannot reach a latchd server (" + String.join("; ", failuresOfRound) + ")";
            searchFailed(new Failure(ErrorKind.UNAVAILABLE, Outcome.NOT_APPLIED, message));
            return;
        }
        if (wasSlow) {
            patience = Math.max(patience, Math.min(left, patience * 2));
        }
        wasSlow = false;
        failuresOfRound.clear();
        backOff();
    }

    private void searchFailed(Failure failure) {
        if (settings.allowsOffline() && failure.is(ErrorKind.UNAVAILABLE)) {
            started.complete(Answer.DONE);
        }
        if (started.complete(Answer.failed(failure))) {
            state.close();
            return;
        }
        Background.warn("no latchd member serves this client: " + failure.message());
        if (state.session() == null) {
            state.giveUp(failure);
        }
        search();
    }

    /** Pauses with jitter, so that clients do not return at once, and makes the next pause longer. */
    private void backOff() {
        // A session must not spend what is left of its validity on a pause.
        long length = state.session() == null ? pause : Math.min(pause, heartbeatPeriod() / 2);
        setTimer(clock.now() + (long) (length * ThreadLocalRandom.current().nextDouble(0.5, 1)));
        pause = Math.clamp(pause * 2, FIRST_PAUSE, MAX_PAUSE);
    }
}
