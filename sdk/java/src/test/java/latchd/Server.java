package latchd;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;

/** A lone member, run from the program that the variable LATCHD names. */
record Server(Process process, String address) implements AutoCloseable {
    static Server start(Path directory) throws IOException {
        String address;
        try (var free = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"))) {
            address = "127.0.0.1:" + free.getLocalPort();
        }
        var command = new ProcessBuilder(System.getenv("LATCHD"), "serve", "--listen", address);
        command.directory(directory.toFile()).redirectError(directory.resolve("log").toFile());
        var server = new Server(command.start(), address);
        Runtime.getRuntime().addShutdownHook(new Thread(server.process::destroyForcibly));
        server.builder().connect().close();
        return server;
    }

    Builder builder() {
        return new Builder(new Variables(_ -> null)).servers(address).connectTimeout(Duration.ofSeconds(60));
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
