package latchd;

/** Connects to a cluster. What is not given is taken from the {@code LATCHD_*} variables. */
public final class Latchd {
    private Latchd() {}

    /** Connects to one of the servers in {@code LATCHD_SERVER}, or else to {@code 127.0.0.1:2181}. */
    public static Client connect() {
        return builder().connect();
    }

    /** Connects to one of {@code servers}, given as {@code host:port,host:port}. */
    public static Client connect(String servers) {
        return builder().servers(servers).connect();
    }

    /** Sets a client up. */
    public static Builder builder() {
        return new Builder(new Variables(System::getenv));
    }
}
