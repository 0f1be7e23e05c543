package latchd;

import io.grpc.ChannelCredentials;
import io.grpc.InsecureChannelCredentials;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import javax.net.ssl.KeyManager;
import javax.net.ssl.TrustManager;
import latchd.engine.Address;
import latchd.engine.Clock;
import latchd.engine.Engine;
import latchd.engine.Failure;
import latchd.engine.Settings;

/** Sets a client up. Each setting that is not given is taken from its {@code LATCHD_*} variable. */
public final class Builder {
    private static final Duration MIN_TIMEOUT = Duration.ofMillis(10);
    private static final Duration MAX_TIMEOUT = Duration.ofMillis(Integer.MAX_VALUE);

    private final Variables variables;
    private final List<String> logins = new ArrayList<>();
    private Optional<String> servers = Optional.empty();
    private Optional<Boolean> onlyGivenServers = Optional.empty();
    private Optional<Duration> sessionTimeout = Optional.empty();
    private Optional<Duration> connectTimeout = Optional.empty();
    private Optional<Path> cacert = Optional.empty();
    private Optional<Path> cert = Optional.empty();
    private Optional<Path> key = Optional.empty();
    private Optional<String> serverName = Optional.empty();
    private Optional<TrustManager[]> trustManagers = Optional.empty();
    private Optional<KeyManager[]> keyManagers = Optional.empty();
    private Acl defaultAcl = Acl.empty();
    private boolean allowsOffline;
    private boolean isInOrder;
    private boolean hasSession = true;

    Builder(Variables variables) {
        this.variables = variables;
    }

    /** The members to try, as {@code host:port,host:port}: {@code 127.0.0.1:2181} unless set. */
    public Builder servers(String addresses) {
        servers = Optional.of(addresses);
        return this;
    }

    /** Whether to use only the servers given, and not the others that they name, as behind a proxy. */
    public Builder onlyGivenServers(boolean only) {
        onlyGivenServers = Optional.of(only);
        return this;
    }

    /**
     * Gives a client even if no member serves within the connect timeout. It goes on looking for one, and a
     * subscriber can start from its {@linkplain Config#cacheFile cache file} meanwhile.
     */
    public Builder allowOffline() {
        allowsOffline = true;
        return this;
    }

    /** Tries the servers in the order given. Otherwise the order is random, which spreads clients. */
    public Builder inOrder() {
        isInOrder = true;
        return this;
    }

    /**
     * How long holds outlive a silent client: 10 s unless set. The server keeps it within its bounds: {@link
     * Client#sessionTimeout} says what it granted, and a shorter one is logged as a warning.
     */
    public Builder sessionTimeout(Duration timeout) {
        sessionTimeout = Optional.of(timeout);
        return this;
    }

    /**
     * Opens no session, which saves the cluster two writes. The client then cannot hold anything, and a write
     * in flight when the connection breaks has an unknown outcome.
     */
    public Builder withoutSession() {
        hasSession = false;
        return this;
    }

    /**
     * How long to look for a member before connecting fails: 5 s unless set. In an outage that outlasts the
     * session, calls fail after about this long too.
     */
    public Builder connectTimeout(Duration timeout) {
        connectTimeout = Optional.of(timeout);
        return this;
    }

    /** Logs in, for digest ACLs and admin calls. Call it again to act as several users at once. */
    public Builder digest(String user, String password) {
        logins.add(Objects.requireNonNull(user) + ":" + Objects.requireNonNull(password));
        return this;
    }

    /** Turns TLS on, and trusts the authorities in this PEM file. */
    public Builder cacert(Path file) {
        cacert = Optional.of(file);
        return this;
    }

    /** Presents the certificate chain in this PEM file, for mutual TLS. */
    public Builder cert(Path file) {
        cert = Optional.of(file);
        return this;
    }

    /** The PEM file of the certificate's key, unless the certificate's file has it too. */
    public Builder key(Path file) {
        key = Optional.of(file);
        return this;
    }

    /** In place of {@link #cacert}, as from a trust store. They must not block. */
    public Builder trustManagers(TrustManager... managers) {
        trustManagers = Optional.of(managers.clone());
        return this;
    }

    /** In place of {@link #cert} and {@link #key}, as from a key store. They must not block. */
    public Builder keyManagers(KeyManager... managers) {
        keyManagers = Optional.of(managers.clone());
        return this;
    }

    /** Expects this name in every member's certificate, rather than the host that was dialled. */
    public Builder serverName(String name) {
        serverName = Optional.of(name);
        return this;
    }

    /** The ACL of the nodes that this client and its recipes create: open to all unless set. */
    public Builder defaultAcl(Acl acl) {
        defaultAcl = Objects.requireNonNull(acl);
        return this;
    }

    /** Connects to a member and opens the session. */
    public Client connect() {
        return new Client(new Caller(Engine.start(settings()), defaultAcl));
    }

    Settings settings() {
        Duration session = sessionTimeout
                .or(() -> variables.time("LATCHD_SESSION_TIMEOUT"))
                .orElse(Settings.DEFAULT_SESSION_TIMEOUT);
        Duration connect = connectTimeout
                .or(() -> variables.time("LATCHD_CONNECT_TIMEOUT"))
                .orElse(Duration.ofSeconds(5));
        Optional<String> name = serverName.or(() -> variables.text("LATCHD_SERVER_NAME"));
        return new Settings(
                seeds(),
                !onlyGivenServers.or(() -> variables.flag("LATCHD_ONLY_GIVEN_SERVERS")).orElse(false),
                allowsOffline,
                hasSession ? bounded("session timeout", session) : null,
                bounded("connect timeout", connect),
                logins.isEmpty() ? variables.login("LATCHD_AUTH").stream().toList() : List.copyOf(logins),
                credentials(name),
                name.orElse(null),
                Clock.SYSTEM);
    }

    private List<Address> seeds() {
        List<Address> seeds = new ArrayList<>();
        for (String seed : servers.or(() -> variables.text("LATCHD_SERVER")).orElse("127.0.0.1").split(",")) {
            if (!seed.isBlank()) {
                String refusal = "the server \"" + seed + "\" is not host:port";
                seeds.add(Address.parse(seed.strip()).orElseThrow(() -> Failure.badArgument(refusal)));
            }
        }
        if (seeds.isEmpty()) {
            throw Failure.badArgument("no server is named: give host:port,host:port");
        }
        if (!isInOrder) {
            Collections.shuffle(seeds);
        }
        return List.copyOf(seeds);
    }

    private ChannelCredentials credentials(Optional<String> name) {
        Optional<TrustManager[]> trust =
                trustManagers.or(() -> cacert.or(() -> variables.file("LATCHD_CACERT")).map(Tls::trust));
        Optional<KeyManager[]> identity = keyManagers.or(this::identityFromFiles);
        if (trust.isPresent()) {
            return Tls.credentials(trust.get(), identity);
        }
        if (identity.isPresent() || name.isPresent()) {
            throw Failure.badArgument("a cert, a key or a server name needs a cacert, which turns TLS on");
        }
        return InsecureChannelCredentials.create();
    }

    private Optional<KeyManager[]> identityFromFiles() {
        Optional<Path> certFile = cert.or(() -> variables.file("LATCHD_CERT"));
        Optional<Path> keyFile = key.or(() -> variables.file("LATCHD_KEY"));
        if (certFile.isEmpty() && keyFile.isPresent()) {
            throw Failure.badArgument("a key needs a cert");
        }
        return certFile.map(chain -> Tls.identity(chain, keyFile.orElse(chain)));
    }

    private static Duration bounded(String name, Duration timeout) {
        if (timeout.isNegative()) {
            throw Failure.badArgument("the " + name + " must not be negative");
        }
        return Collections.min(List.of(Collections.max(List.of(timeout, MIN_TIMEOUT)), MAX_TIMEOUT));
    }
}
