package latchd.engine;

import java.net.InetAddress;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A host and a port. An IPv6 host has its brackets. */
public record Address(String host, int port) {
    private static final int DEFAULT_PORT = 2181;
    private static final Pattern SYNTAX = Pattern.compile("(\\[[\\w:.%]+]|[\\w.-]+)(?::(\\d{1,5}))?");

    public static Optional<Address> parse(String text) {
        Matcher parts = SYNTAX.matcher(text);
        if (!parts.matches()) {
            return Optional.empty();
        }
        int port = parts.group(2) == null ? DEFAULT_PORT : Integer.parseInt(parts.group(2));
        return port > 0xffff ? Optional.empty() : Optional.of(new Address(parts.group(1), port));
    }

    boolean isLocal() {
        try {
            InetAddress ip = InetAddress.ofLiteral(host);
            return ip.isLoopbackAddress() || ip.isAnyLocalAddress();
        } catch (IllegalArgumentException _) {
            return host.equals("localhost");
        }
    }

    @Override
    public String toString() {
        return host + ":" + port;
    }
}
