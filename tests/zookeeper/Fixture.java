import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.x.discovery.ServiceDiscovery;
import org.apache.curator.x.discovery.ServiceDiscoveryBuilder;
import org.apache.curator.x.discovery.ServiceInstance;

/** Sessions, threads and checks for the Curator programs. */
abstract class Fixture {
    interface Task {
        void run(CuratorFramework client) throws Exception;
    }

    static String hosts;
    static final List<CuratorFramework> clients = new CopyOnWriteArrayList<>();
    static final ExecutorService threads = Executors.newCachedThreadPool(task -> {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        return thread;
    });

    static CuratorFramework connect() throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.newClient(hosts, 30_000, 30_000, new RetryForever(50));
        client.start();
        client.blockUntilConnected();
        clients.add(client);
        return client;
    }

    /** Reads are local, so this comes before any that must show what another session did. */
    static void catchUp(CuratorFramework client) throws Exception {
        CountDownLatch synced = new CountDownLatch(1);
        client.sync().inBackground((same, event) -> synced.countDown()).forPath("/");
        synced.await();
    }

    /** Runs the task in several sessions at once, and returns what waits for them all. */
    static Callable<Void> together(int count, Task task) throws Exception {
        List<Future<?>> running = new ArrayList<>();
        for (int n = 0; n < count; n++) {
            CuratorFramework client = connect();
            running.add(threads.submit(() -> {
                task.run(client);
                return null;
            }));
        }
        return () -> {
            for (Future<?> one : running) one.get();
            return null;
        };
    }

    static ServiceDiscovery<Void> discovery(CuratorFramework client) throws Exception {
        ServiceDiscovery<Void> discovery =
                ServiceDiscoveryBuilder.builder(Void.class).client(client).basePath("/services").build();
        discovery.start();
        return discovery;
    }

    static ServiceInstance<Void> instance(String name, int port) throws Exception {
        return ServiceInstance.<Void>builder().name(name).address("127.0.0.1").port(port).build();
    }

    static void check(boolean holds, String what) {
        if (!holds) throw new AssertionError(what);
    }

    static void eventually(Callable<Boolean> condition, String what) throws Exception {
        long deadline = System.nanoTime() + 60_000_000_000L;
        while (!condition.call()) {
            check(System.nanoTime() < deadline, what);
            Thread.sleep(10);
        }
    }
}
