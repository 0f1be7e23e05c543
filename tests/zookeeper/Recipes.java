import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URLEncoder;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.leader.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.queue.*;
import org.apache.curator.framework.recipes.shared.SharedCount;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryForever;
import org.apache.zookeeper.CreateMode;
import org.apache.zookeeper.Watcher;

/**
 * Stock Curator's recipes: `Recipes HOSTS NAME ROOT`. Midway, with its nodes and watches in place,
 * each prints "midway" and waits for a line, so that the caller can kill a server there.
 */
public class Recipes extends Fixture {
    static String root;

    public static void main(String[] args) throws Exception {
        hosts = args[0];
        root = args[2];
        Recipes.class.getDeclaredMethod(args[1]).invoke(null);
        System.out.println("passed");
        System.exit(0);
    }

    static void midway() throws Exception {
        System.out.println("midway");
        new BufferedReader(new InputStreamReader(System.in)).readLine();
        for (CuratorFramework client : clients) client.checkExists().forPath("/");
    }

    static int children(String path) throws Exception {
        catchUp(clients.get(0));
        var stat = clients.get(0).checkExists().forPath(path);
        return stat == null ? 0 : stat.getNumChildren();
    }

    static void mutex() throws Exception {
        InterProcessMutex first = new InterProcessMutex(connect(), root);
        first.acquire();
        AtomicInteger inside = new AtomicInteger(1);
        Callable<Void> others = together(4, client -> {
            InterProcessMutex mutex = new InterProcessMutex(client, root);
            for (int n = 0; n < 20; n++) {
                mutex.acquire();
                check(inside.incrementAndGet() == 1, "two holders");
                Thread.sleep(1);
                inside.decrementAndGet();
                mutex.release();
            }
        });
        eventually(() -> children(root) == 5, "all wait");
        midway();
        inside.decrementAndGet();
        first.release();
        others.call();
    }

    static void threadsOfOneSession() throws Exception {
        CuratorFramework client = connect();
        AtomicInteger inside = new AtomicInteger();
        Callable<Void> visit = () -> {
            InterProcessMutex mutex = new InterProcessMutex(client, root);
            mutex.acquire();
            check(inside.incrementAndGet() == 1, "two holders");
            catchUp(client);
            inside.decrementAndGet();
            mutex.release();
            return null;
        };
        midway();
        for (Future<Void> one : threads.invokeAll(Collections.nCopies(10, visit))) one.get();
    }

    static void waitsThatRunOut() throws Exception {
        connect();
        midway();
        together(4, client -> {
            InterProcessMutex mutex = new InterProcessMutex(client, root);
            for (int n = 0; n < 25; n++) if (mutex.acquire(n % 5, MILLISECONDS)) mutex.release();
        }).call();
        eventually(() -> children(root) == 0, "no claim remains");
    }

    static void racingConsumers() throws Exception {
        SimpleDistributedQueue queue = new SimpleDistributedQueue(connect(), root);
        for (byte n = 0; n < 40; n++) queue.offer(new byte[] {n});
        midway();
        Set<Byte> taken = ConcurrentHashMap.newKeySet();
        together(4, client -> {
            SimpleDistributedQueue own = new SimpleDistributedQueue(client, root);
            for (int n = 0; n < 10; n++) check(taken.add(own.take()[0]), "an item was taken twice");
        }).call();
    }

    static void readWriteLock() throws Exception {
        InterProcessMutex one = new InterProcessReadWriteLock(connect(), root).readLock();
        InterProcessMutex two = new InterProcessReadWriteLock(connect(), root).readLock();
        InterProcessMutex writer = new InterProcessReadWriteLock(connect(), root).writeLock();
        check(one.acquire(60, SECONDS) && two.acquire(60, SECONDS), "readers share");
        midway();
        one.release();
        check(!writer.acquire(100, MILLISECONDS), "a reader keeps the writer out");
        two.release();
        check(writer.acquire(60, SECONDS), "the writer gets in");
        check(!one.acquire(100, MILLISECONDS), "the writer keeps readers out");
    }

    static void semaphore() throws Exception {
        InterProcessSemaphoreV2 ours = new InterProcessSemaphoreV2(connect(), root, 2);
        InterProcessSemaphoreV2 theirs = new InterProcessSemaphoreV2(connect(), root, 2);
        Collection<Lease> leases = ours.acquire(2);
        midway();
        check(theirs.acquire(200, MILLISECONDS) == null, "no third lease");
        ours.returnLease(leases.iterator().next());
        check(theirs.acquire(60, SECONDS) != null, "a returned lease passes on");
    }

    static void leaderLatch() throws Exception {
        LeaderLatch first = new LeaderLatch(connect(), root, "first");
        LeaderLatch second = new LeaderLatch(connect(), root, "second");
        first.start();
        first.await();
        second.start();
        eventually(() -> first.getParticipants().size() == 2, "both stand");
        midway();
        eventually(() -> first.hasLeadership() != second.hasLeadership(), "one leads");
        LeaderLatch leader = first.hasLeadership() ? first : second, next = leader == first ? second : first;
        leader.close();
        check(next.await(60, SECONDS), "the other takes over");
    }

    static void leaderSelector() throws Exception {
        Set<Integer> led = ConcurrentHashMap.newKeySet();
        for (int id : List.of(1, 2, 3)) {
            LeaderSelector selector = new LeaderSelector(connect(), root, new LeaderSelectorListenerAdapter() {
                public void takeLeadership(CuratorFramework client) throws Exception {
                    led.add(id);
                    Thread.sleep(20);
                }
            });
            selector.autoRequeue();
            selector.start();
        }
        eventually(() -> led.size() == 3, "each leads in turn");
        midway();
        led.clear();
        eventually(() -> led.size() >= 2, "they go on taking turns");
    }

    static void barriers() throws Exception {
        DistributedBarrier gate = new DistributedBarrier(connect(), root + "/gate");
        gate.setBarrier();
        AtomicInteger through = new AtomicInteger();
        Callable<Void> walkers = together(3, client -> {
            new DistributedBarrier(client, root + "/gate").waitOnBarrier();
            through.incrementAndGet();
            DistributedDoubleBarrier meeting = new DistributedDoubleBarrier(client, root + "/meeting", 3);
            meeting.enter();
            check(through.get() == 3, "nobody enters before all have come");
        });
        midway();
        check(through.get() == 0, "the gate holds");
        gate.removeBarrier();
        walkers.call();
    }

    static void counters() throws Exception {
        SharedCount writer = new SharedCount(connect(), root + "/shared", 0);
        SharedCount reader = new SharedCount(connect(), root + "/shared", 0);
        writer.start();
        reader.start();
        midway();
        writer.setCount(7);
        eventually(() -> reader.getCount() == 7, "the count spreads");
        Set<Long> seen = ConcurrentHashMap.newKeySet();
        together(4, client -> {
            DistributedAtomicLong counter = new DistributedAtomicLong(client, root + "/atomic", new RetryForever(1));
            for (int n = 0; n < 25; n++) seen.add(counter.increment().postValue());
        }).call();
        check(seen.size() == 100 && Collections.max(seen) == 100, "every increment counts once");
    }

    static void queues() throws Exception {
        SimpleDistributedQueue simple = new SimpleDistributedQueue(connect(), root + "/simple");
        for (byte n = 0; n < 10; n++) simple.offer(new byte[] {n});
        List<String> consumed = new CopyOnWriteArrayList<>();
        DistributedQueue<String> queue = QueueBuilder.builder(connect(), new QueueConsumer<String>() {
            public void consumeMessage(String message) { consumed.add(message); }
            public void stateChanged(CuratorFramework client, ConnectionState state) {}
        }, new QueueSerializer<String>() {
            public byte[] serialize(String item) { return item.getBytes(); }
            public String deserialize(byte[] bytes) { return new String(bytes); }
        }, root + "/framed").buildQueue();
        queue.start();
        midway();
        for (byte n = 0; n < 10; n++) check(simple.take()[0] == n, "first in, first out");
        for (String item : List.of("a", "b", "c")) queue.put(item);
        eventually(() -> consumed.equals(List.of("a", "b", "c")), "the consumer gets each once");
    }

    static void cache() throws Exception {
        CuratorFramework writer = connect();
        writer.create().creatingParentsIfNeeded().forPath(root + "/a/old");
        CuratorCache cache = CuratorCache.build(connect(), root);
        cache.start();
        eventually(() -> cache.size() == 3, "the cache fills");
        midway();
        writer.transaction().forOperations(
                writer.transactionOp().delete().forPath(root + "/a/old"),
                writer.transactionOp().create().forPath(root + "/a/new"),
                writer.transactionOp().setData().forPath(root + "/a", "changed".getBytes()));
        eventually(() -> cache.get(root + "/a/old").isEmpty() && cache.get(root + "/a/new").isPresent()
                && Arrays.equals(cache.get(root + "/a").get().getData(), "changed".getBytes()), "the cache follows");
    }

    static void serviceDiscovery() throws Exception {
        String name = root.substring(1);
        var provider = discovery(connect());
        provider.registerService(instance(name, 8080));
        var cache = discovery(connect()).serviceCacheBuilder().name(name).build();
        cache.start();
        eventually(() -> cache.getInstances().size() == 1, "the instance is found");
        midway();
        provider.registerService(instance(name, 8081));
        eventually(() -> cache.getInstances().size() == 2, "a new instance is found");
        provider.close();
        eventually(() -> cache.getInstances().isEmpty(), "both go");
    }

    static void namespaces() throws Exception {
        CuratorFramework client = connect(), inside = client.usingNamespace(root.substring(1) + "/app");
        check(inside.create().forPath("/node", "value".getBytes()).equals("/node"), "paths are relative");
        midway();
        check(new String(client.getData().forPath(root + "/app/node")).equals("value"), "the node is in its namespace");
    }

    static void dubboRegistry() throws Exception {
        String providers = root + "/com.example.Greeter/providers";
        String url = URLEncoder.encode("dubbo://127.0.0.1:20880/com.example.Greeter?methods=hi,bye&side=provider", "UTF-8");
        CuratorFramework consumer = connect(), provider = connect();
        consumer.create().creatingParentsIfNeeded().forPath(providers);
        AtomicReference<List<String>> known = new AtomicReference<>();
        var follow = new org.apache.curator.framework.api.CuratorWatcher() {
            public void process(org.apache.zookeeper.WatchedEvent event) throws Exception {
                if (event != null && event.getType() == Watcher.Event.EventType.None) return;
                known.set(consumer.getChildren().usingWatcher(this).forPath(providers));
            }
        };
        follow.process(null);
        provider.create().withMode(CreateMode.EPHEMERAL).forPath(providers + "/" + url);
        eventually(() -> known.get().equals(List.of(url)), "the provider appears");
        midway();
        check(consumer.checkExists().forPath(providers + "/" + url) != null, "the provider stays");
        provider.close();
        eventually(() -> known.get().isEmpty(), "the provider goes with its session");
    }
}
