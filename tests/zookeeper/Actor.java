import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Collection;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.atomic.DistributedAtomicLong;
import org.apache.curator.framework.recipes.barriers.*;
import org.apache.curator.framework.recipes.locks.*;
import org.apache.curator.framework.recipes.queue.SimpleDistributedQueue;
import org.apache.curator.retry.RetryForever;
import org.apache.curator.x.discovery.ServiceInstance;
import org.apache.zookeeper.Watcher;

/** One Curator session that obeys a command a line, and answers each with a line. */
public class Actor extends Fixture {
    static InterProcessMutex mutex;
    static LeaderLatch latch;
    static Collection<Lease> leases;
    static DistributedDoubleBarrier round;
    static final CountDownLatch revoked = new CountDownLatch(1);
    static final CountDownLatch changed = new CountDownLatch(1);

    public static void main(String[] args) throws Exception {
        hosts = args[0];
        CuratorFramework client = connect();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) System.out.println(obey(client, line.split(" ")));
        client.close();
        System.exit(0);
    }

    static InterProcessSemaphoreV2 semaphore(CuratorFramework client, String[] words) {
        return new InterProcessSemaphoreV2(client, words[1], Integer.parseInt(words[2]));
    }

    static Object obey(CuratorFramework client, String[] words) throws Exception {
        catchUp(client);
        switch (words[0]) {
            case "acquire" -> (mutex = new InterProcessMutex(client, words[1])).acquire();
            case "release" -> mutex.release();
            case "read" -> (mutex = new InterProcessReadWriteLock(client, words[1]).readLock()).acquire();
            case "write" -> (mutex = new InterProcessReadWriteLock(client, words[1]).writeLock()).acquire();
            case "acquire-revocably" -> {
                (mutex = new InterProcessMutex(client, words[1])).makeRevocable(lock -> revoked.countDown());
                mutex.acquire();
            }
            case "await-revocation" -> revoked.await();
            case "revoke" -> Revoker.attemptRevoke(client, words[1]);
            case "lease" -> leases = semaphore(client, words).acquire(Integer.parseInt(words[3]));
            case "return" -> {
                for (Lease lease : leases) lease.close();
            }
            case "set-barrier" -> new DistributedBarrier(client, words[1]).setBarrier();
            case "remove-barrier" -> new DistributedBarrier(client, words[1]).removeBarrier();
            case "enter" -> (round = new DistributedDoubleBarrier(client, words[1], Integer.parseInt(words[2]))).enter();
            case "leave" -> round.leave();
            case "offer" -> new SimpleDistributedQueue(client, words[1]).offer(words[2].getBytes());
            case "take" -> {
                return new String(new SimpleDistributedQueue(client, words[1]).take());
            }
            case "pass-barrier" -> {
                return new DistributedBarrier(client, words[1]).waitOnBarrier(Long.parseLong(words[2]), TimeUnit.MILLISECONDS);
            }
            case "add" -> {
                return new DistributedAtomicLong(client, words[1], new RetryForever(1)).add(Long.parseLong(words[2])).postValue();
            }
            case "stand" -> (latch = new LeaderLatch(client, words[1], words[2])).start();
            case "await-leadership" -> latch.await();
            case "resign" -> latch.close();
            case "register" -> {
                var instance = ServiceInstance.<Void>builder().name(words[1]).address("127.0.0.1");
                instance.port(Integer.parseInt(words[2])).id(words[3]);
                discovery(client).registerService(instance.build());
            }
            case "watch" -> client.checkExists().usingWatcher((Watcher) event -> changed.countDown()).forPath(words[1]);
            case "leader" -> {
                return latch.getLeader().getId() + " " + latch.hasLeadership();
            }
            case "instances" -> {
                var instances = discovery(client).queryForInstances(words[1]).stream();
                return instances.map(found -> found.getAddress() + ":" + found.getPort()).sorted().toList();
            }
            case "provided" -> {
                var builder = discovery(client).serviceProviderBuilder().serviceName(words[1]);
                try (var provider = builder.build()) {
                    provider.start();
                    return provider.getAllInstances().stream().map(one -> one.getPort()).sorted().toList();
                }
            }
            case "await-change" -> {
                changed.await();
                return new String(client.getData().forPath(words[1]));
            }
            default -> throw new IllegalArgumentException(words[0]);
        }
        return "ok";
    }
}
