package latchd;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import latchd.Caller.Page;
import latchd.engine.Address;
import latchd.engine.Session;
import latchd.v1.LockOuterClass;
import latchd.v1.LockOuterClass.AskRequest;
import latchd.v1.LockOuterClass.Claims;
import latchd.v1.LockOuterClass.ForceReleaseRequest;
import latchd.v1.LockOuterClass.InspectLockRequest;
import latchd.v1.LockOuterClass.ListLocksRequest;
import latchd.v1.LockOuterClass.ListLocksResponse;

/**
 * A connection to a cluster, with one session at a time. It moves to another member when its own fails, and
 * opens a new session when the old one expires. One client is enough for a whole program.
 *
 * <p>Each acquire excludes all others, also those of the same thread, unless they name the same {@link
 * Option#owner}. An interrupt ends a wait and leaves no claim.
 */
public final class Client extends Tree implements AutoCloseable {
    private static final Decoder<List<String>> CLAIMS = bytes -> Claims.parseFrom(bytes).getNodesList();

    private final Requests requests;

    Client(Caller caller) {
        super(caller);
        requests = new Requests(caller);
    }

    /** Waits for the fair lock at {@code path}. Its options are maxWait, owner, label, delay and an ACL. */
    public Claim lock(String path, Option... options) {
        return requests.lock(path, options).granted();
    }

    /** Waits for the shared side of a read-write lock. Its options are those of {@link #lock}. */
    public Claim readLock(String path, Option... options) {
        return requests.readLock(path, options).granted();
    }

    /** Waits for the exclusive side. An owner that only reads is refused with {@code UPGRADE_REFUSED}. */
    public WriteClaim writeLock(String path, Option... options) {
        return requests.writeLock(path, options).granted();
    }

    /** Waits for one of {@code size} permits. Its options are permits, maxWait, label and an ACL. */
    public Claim semaphore(String path, int size, Option... options) {
        return requests.semaphore(path, size, options).granted();
    }

    /** Waits for a lock that nobody can re-enter: a semaphore of one. */
    public Claim mutex(String path, Option... options) {
        return semaphore(path, 1, options);
    }

    /** Waits for all of these locks or none. Callers cannot deadlock, whatever order they name them in. */
    public MultiClaim multiLock(Collection<String> paths, Option... options) {
        return requests.multiLock(paths, options).granted();
    }

    /** Gives nothing if the lock is taken, or with maxWait if it stays so for that long. */
    public Optional<Claim> tryLock(String path, Option... options) {
        return attempt(all -> lock(path, all), options);
    }

    /** As {@link #tryLock}, for {@link #readLock}. */
    public Optional<Claim> tryReadLock(String path, Option... options) {
        return attempt(all -> readLock(path, all), options);
    }

    /** As {@link #tryLock}, for {@link #writeLock}. */
    public Optional<WriteClaim> tryWriteLock(String path, Option... options) {
        return attempt(all -> writeLock(path, all), options);
    }

    /** As {@link #tryLock}, for {@link #semaphore}. */
    public Optional<Claim> trySemaphore(String path, int size, Option... options) {
        return attempt(all -> semaphore(path, size, all), options);
    }

    /** As {@link #tryLock}, for {@link #mutex}. */
    public Optional<Claim> tryMutex(String path, Option... options) {
        return trySemaphore(path, 1, options);
    }

    /** As {@link #tryLock}, for {@link #multiLock}. */
    public Optional<MultiClaim> tryMultiLock(Collection<String> paths, Option... options) {
        return attempt(all -> multiLock(paths, all), options);
    }

    /** The same locks, for joining the wait queue now and waiting later. */
    public Requests request() {
        return requests;
    }

    /** The first 10,000 holders and waiters of any kind of lock, or of a latch. */
    public LockState inspect(String path) {
        var request = InspectLockRequest.newBuilder().setPath(path);
        return LockState.of(caller.read("Lock/Inspect", request, LockOuterClass.LockState::parseFrom));
    }

    /**
     * The locks and latches in use at or below {@code under}, each with its first ten holders and waiters.
     */
    public List<LockState> locks(String under) {
        var request = ListLocksRequest.newBuilder().setUnder(under);
        return caller.readPages("Lock/List", request::setAfter, bytes -> {
            var page = ListLocksResponse.parseFrom(bytes);
            return new Page<>(page.getLocksList().stream().map(LockState::of).toList(), page.getNext());
        });
    }

    /**
     * Asks the holders to let go, which they hear through {@link Hold#asked}, and gives their claims' nodes.
     * If the path is itself a claim's node, only that one is asked.
     */
    public List<String> askToRelease(String path) {
        return caller.write("Lock/Ask", AskRequest.newBuilder().setPath(path), CLAIMS);
    }

    /** The same for taking their claims away, though they may still be at work. It is an admin call. */
    public List<String> forceRelease(String path) {
        return caller.write("Lock/ForceRelease", ForceReleaseRequest.newBuilder().setPath(path), CLAIMS);
    }

    /** The election at {@code path}. */
    public Latch latch(String path) {
        return new Latch(caller, path);
    }

    /**
     * Stands as {@code id}, runs {@code term} on this thread whenever it leads, and then stands again at the
     * back, until a term gives false. It shares a path with Curator's LeaderSelector.
     */
    public void leadInTurns(String path, String id, Term term) {
        Turns.lead(() -> lock(path, Option.label(id)), term);
    }

    /** The barrier at {@code path}. */
    public Barrier barrier(String path) {
        return new Barrier(caller, path);
    }

    /** The double barrier at {@code path}, where {@code size} members start a round. */
    public DoubleBarrier doubleBarrier(String path, int size) {
        return new DoubleBarrier(caller, path, Fields.atLeast(1, "size", size));
    }

    /** The queue at {@code path}. */
    public Queue queue(String path) {
        return new Queue(caller, path);
    }

    /** The counter at {@code path}. */
    public Counter counter(String path) {
        return new Counter(caller, path);
    }

    /** Reserves {@code count} ids that are higher than all that {@code path} has given out. */
    public IdBlock reserveIds(String path, int count, Option... options) {
        return IdBlock.reserve(caller, path, count, options);
    }

    /** The group at {@code path}. */
    public Group group(String path) {
        return new Group(caller, path);
    }

    /**
     * Creates an ephemeral node, in place of any that is there, and keeps it present: across expired
     * sessions, and if someone deletes it. If another takes its place, it waits for that one to go.
     */
    public KeptNode keepNode(String path, byte[] data) {
        return new KeptNode(caller, path, data);
    }

    /** The same with text, as UTF-8. */
    public KeptNode keepNode(String path, String data) {
        return keepNode(path, data.getBytes(StandardCharsets.UTF_8));
    }

    /** The config value called {@code name}, which may contain {@code /}. */
    public Config config(String name) {
        return new Config(caller, name);
    }

    /** The names of configs that have a value: {@code under} and those below it, or all if it is empty. */
    public List<String> configNames(String under) {
        return Config.names(caller, under);
    }

    /** The service called {@code name}. */
    public Service service(String name) {
        return new Service(caller, name, Map.of(), "", false);
    }

    /** The names of all services. */
    public List<String> serviceNames() {
        return Service.names(caller);
    }

    /** The id of the session, as in {@link Stat#ephemeralOwner}. Nothing between sessions. */
    public Optional<Long> sessionId() {
        return caller.engine().session().map(Session::id);
    }

    /**
     * The timeout that the server granted, which may differ from the one asked for. Nothing between sessions.
     */
    public Optional<Duration> sessionTimeout() {
        return caller.engine().session().map(Session::timeout);
    }

    /** How long the session is sure to last if no further heartbeat is answered. Zero between sessions. */
    public Duration validFor() {
        return Duration.ofNanos(caller.engine().session().map(Session::validFor).orElse(0L));
    }

    /** The member that the client is connected to, if any. */
    public Optional<String> server() {
        return caller.engine().server().map(Address::toString);
    }

    /**
     * Ends the session: its holds are lost and its ephemeral nodes go at once. It waits for the server to
     * confirm, even if the thread is interrupted, but no longer than the session is valid. Before the
     * server is told, holders are interrupted, and their loss callbacks get up to 2 s to return.
     */
    @Override
    public void close() {
        Interrupts.join(caller.engine().close()).orThrow();
    }

    private static <T> Optional<T> attempt(Function<Option[], T> acquire, Option... options) {
        // First, so that the caller's own maxWait wins.
        Option[] all = new Option[options.length + 1];
        all[0] = Option.maxWait(Duration.ZERO);
        System.arraycopy(options, 0, all, 1, options.length);
        try {
            return Optional.of(acquire.apply(all));
        } catch (LatchdException error) {
            if (error.kind() != ErrorKind.NOT_ACQUIRED) {
                throw error;
            }
            return Optional.empty();
        }
    }
}
