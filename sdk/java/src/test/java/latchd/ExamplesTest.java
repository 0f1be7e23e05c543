package latchd;

import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.lang.reflect.Method;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;

/** Runs the class that the script {@code check} makes of docs/java.md and README.md. */
@EnabledIfSystemProperty(named = "latchd.examples", matches = ".+")
@Timeout(120)
class ExamplesTest {
    @Test
    void everyExampleRuns(@TempDir Path directory) throws Exception {
        int count = 0;
        try (var server = Server.start(directory); var client = server.builder().connect()) {
            for (Method example : Class.forName(System.getProperty("latchd.examples")).getMethods()) {
                if (example.getName().startsWith("line")) {
                    boolean takesClient = example.getParameterTypes()[0] == Client.class;
                    example.invoke(null, takesClient ? client : server.address());
                    count++;
                }
            }
        }
        assertNotEquals(0, count);
    }
}
