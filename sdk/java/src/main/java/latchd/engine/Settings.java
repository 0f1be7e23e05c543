package latchd.engine;

import io.grpc.ChannelCredentials;
import java.time.Duration;
import java.util.List;

/**
 * The settings of a client, as its builder has left them.
 *
 * @param sessionTimeout null for a client without a session
 * @param logins each as {@code user:password}
 * @param serverName null if it is the host that was dialled
 */
public record Settings(
        List<Address> seeds,
        boolean learnsMembers,
        boolean allowsOffline,
        Duration sessionTimeout,
        Duration connectTimeout,
        List<String> logins,
        ChannelCredentials credentials,
        String serverName,
        Clock clock) {
    public static final Duration DEFAULT_SESSION_TIMEOUT = Duration.ofSeconds(10);
}
