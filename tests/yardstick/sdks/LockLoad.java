import io.etcd.jetcd.ByteSequence;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Function;
import latchd.Latchd;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryForever;

/** Lock cycles through one Java client: `load LIBRARY`. sdk_race.py describes its input and output. */
public final class LockLoad {
    private LockLoad() {}

    /** A lock is a call that acquires it, and gives what releases it. */
    record Session(Function<String, Callable<AutoCloseable>> lock, AutoCloseable client) {}

    // Each library has a class of its own, so that it loads without the others' jars.
    static class OnLatchd {
        static Session open(String host) {
            var client = Latchd.builder().servers(host).onlyGivenServers(true)
                .sessionTimeout(Duration.ofSeconds(30)).connect();
            return new Session(path -> () -> client.lock(path), client);
        }
    }

    static class OnCurator {
        static Session open(String host) throws Exception {
            var client = CuratorFrameworkFactory.builder().connectString(host).ensembleTracker(false)
                .sessionTimeoutMs(30_000).retryPolicy(new RetryForever(50)).build();
            client.start();
            client.blockUntilConnected();
            return new Session(path -> {
                var mutex = new InterProcessMutex(client, path);
                return () -> {
                    mutex.acquire();
                    return mutex::release;
                };
            }, client);
        }
    }

    static class OnJetcd {
        static Session open(String host) throws Exception {
            var client = io.etcd.jetcd.Client.builder().endpoints("http://" + host).build();
            // It outlasts the race, which spares etcd the heartbeats.
            long lease = client.getLeaseClient().grant(86_400).get().getID();
            var locks = client.getLockClient();
            return new Session(path -> () -> {
                var key = locks.lock(ByteSequence.from(path.getBytes()), lease).get().getKey();
                return () -> locks.unlock(key).get();
            }, client);
        }
    }

    static double measure(List<Session> sessions, String root, int tasks, int locks, double warm,
            double seconds) throws InterruptedException {
        var inside = new AtomicIntegerArray(locks);
        var counted = new LongAdder();
        long start = System.nanoTime() + (long) (warm * 1e9), end = start + (long) (seconds * 1e9);
        var threads = new ArrayList<Thread>();
        for (int number = 0; number < tasks; number++) {
            int slot = number % locks;
            var lock = sessions.get(number % sessions.size()).lock().apply(root + "/" + slot);
            threads.add(Thread.ofPlatform().start(() -> {
                boolean first = true;
                for (long now = System.nanoTime(); now < end; first = false) {
                    try (var _ = lock.call()) {
                        if (inside.getAndSet(slot, 1) != 0) {
                            throw new Exception("two holders of one lock");
                        }
                        if (first) {
                            Thread.sleep(1);
                        }
                        inside.set(slot, 0);
                    } catch (Exception e) {
                        throw new RuntimeException(e);
                    }
                    now = System.nanoTime();
                    if (start <= now && now < end) {
                        counted.increment();
                    }
                }
            }));
        }
        for (Thread thread : threads) {
            thread.join();
        }
        return counted.sum() / seconds;
    }

    static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((_, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var lines = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = lines.readLine()) != null; ) {
            String[] words = line.split(" ");
            var sessions = new ArrayList<Session>();
            for (String host : words[0].split(",")) {
                sessions.add(switch (args[0]) {
                    case "latchd" -> OnLatchd.open(host);
                    case "Curator" -> OnCurator.open(host);
                    case "jetcd" -> OnJetcd.open(host);
                    default -> throw new IllegalArgumentException("no library " + args[0]);
                });
            }
            double rate = measure(sessions, words[1], Integer.parseInt(words[2]), Integer.parseInt(words[3]),
                Double.parseDouble(words[4]), Double.parseDouble(words[5]));
            // Side by side, since some libraries are slow to close.
            try (var closing = Executors.newCachedThreadPool()) {
                for (Session session : sessions) {
                    closing.submit(() -> {
                        session.client().close();
                        return null;
                    });
                }
            }
            IO.println(rate);
        }
        System.exit(0);
    }
}
