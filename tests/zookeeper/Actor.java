import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.CountDownLatch;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.recipes.leader.LeaderLatch;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.zookeeper.Watcher;

/** One Curator session that obeys a command a line, and answers each with a line. */
public class Actor extends Fixture {
    static InterProcessMutex mutex;
    static LeaderLatch latch;
    static final CountDownLatch changed = new CountDownLatch(1);

    public static void main(String[] args) throws Exception {
        hosts = args[0];
        CuratorFramework client = connect();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) System.out.println(obey(client, line.split(" ")));
        client.close();
        System.exit(0);
    }

    static Object obey(CuratorFramework client, String[] words) throws Exception {
        switch (words[0]) {
            case "acquire" -> (mutex = new InterProcessMutex(client, words[1])).acquire();
            case "release" -> mutex.release();
            case "stand" -> (latch = new LeaderLatch(client, words[1], words[2])).start();
            case "await-leadership" -> latch.await();
            case "resign" -> latch.close();
            case "register" -> discovery(client).registerService(instance(words[1], Integer.parseInt(words[2])));
            case "watch" -> client.checkExists().usingWatcher((Watcher) event -> changed.countDown()).forPath(words[1]);
            case "leader" -> {
                return latch.getLeader().getId() + " " + latch.hasLeadership();
            }
            case "instances" -> {
                var instances = discovery(client).queryForInstances(words[1]).stream();
                return instances.map(found -> found.getAddress() + ":" + found.getPort()).sorted().toList();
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
