import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import latchd.ErrorKind;
import latchd.LatchdException;

/** Carries out the conformance suite's commands, each on a virtual thread. */
final class Driver {
    private static final Gson JSON = new GsonBuilder().serializeNulls().create();
    private static final Map<Long, Thread> RUNNING = new ConcurrentHashMap<>();

    private Driver() {}

    static void main() throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            var command = new Command(JsonParser.parseString(line).getAsJsonObject());
            Thread thread = Thread.ofVirtual().unstarted(() -> run(command));
            RUNNING.put(command.id(), thread);
            thread.start();
        }
    }

    static void cancel(long id) {
        Thread thread = RUNNING.get(id);
        if (thread != null) {
            thread.interrupt();
        }
    }

    static void send(long id, String field, Object value) {
        Map<String, Object> message = new HashMap<>(Map.of("id", id, "at", System.currentTimeMillis()));
        message.put(field, value);
        System.out.writeBytes((JSON.toJson(message) + "\n").getBytes(StandardCharsets.UTF_8));
    }

    private static void run(Command command) {
        try {
            send(command.id(), "result", Operations.run(command));
        } catch (LatchdException error) {
            String reason = error.kind() == ErrorKind.INTERRUPTED ? "CANCELLED" : error.reason();
            var details = Map.of("reason", reason, "outcome", error.outcome(), "message", error.getMessage());
            send(command.id(), "error", details);
        } catch (RuntimeException error) {
            send(command.id(), "error", Map.of("reason", "DRIVER", "message", error.toString()));
        } finally {
            RUNNING.remove(command.id());
        }
    }
}
