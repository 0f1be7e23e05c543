package latchd;

import java.time.Duration;

/** A program that holds one lock and waits for another. Its argument is the server. */
final class Waiter {
    private Waiter() {}

    static void main(String[] arguments) {
        var builder = new Builder(new Variables(_ -> null)).servers(arguments[0]);
        Duration patience = Duration.ofSeconds(40);
        Client client = builder.connectTimeout(patience).sessionTimeout(patience).connect();
        client.lock("/exit/held");
        client.lock("/exit/awaited");
    }
}
