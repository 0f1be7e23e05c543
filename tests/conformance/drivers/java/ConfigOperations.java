import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import latchd.Config;
import latchd.Revision;

/** The commands on a config. */
final class ConfigOperations {
    private ConfigOperations() {}

    static Object run(Command command, Config config) {
        return switch (command.text("op")) {
            case "publish" -> config.publish(command.text("data"), command.options());
            case "rollback" -> config.rollback(command.number("revision"));
            case "start_gray" -> {
                config.startGray(command.text("data"), new Config.Audience(Map.of(), 100));
                yield null;
            }
            case "history" ->
                config.history().stream().map(one -> List.of(one.author(), one.message())).toList();
            case "diff" -> config.diff();
            case "set_schema" -> {
                config.setSchema(command.text("format"), command.text("data"));
                yield null;
            }
            case "schema" -> config.schema().map(one -> List.of(one.format(), one.jsonSchema())).orElse(null);
            case "subscribers" -> config.subscribers().values().stream()
                    .flatMap(member -> member.all().stream())
                    .collect(Collectors.toMap(
                            Config.Subscriber::id, one -> List.of(one.applied(), one.rejection())));
            case "wait_applied" -> waitApplied(command, config);
            case "subscribe" -> subscribe(command, config);
            default -> throw new UnsupportedOperationException(command.text("op"));
        };
    }

    private static Object waitApplied(Command command, Config config) {
        var wait = command.time("wait_ms").orElseThrow();
        var rollout = command.find("revision").isPresent()
                ? config.waitApplied(command.number("revision"), wait)
                : config.waitGrayApplied(wait);
        var rest = rollout.subscribers().stream().map(Config.Subscriber::id).toList();
        return List.of(rollout.complete(), rollout.applied(), rest);
    }

    private static Object subscribe(Command command, Config config) {
        var file = command.find("cache_file").map(name -> Path.of(name.getAsString()));
        Config cached = file.map(config::cacheFile).orElse(config);
        var updates = command.find("subscriber_id")
                .map(id -> cached.subscribe(id.getAsString(), Map.of()))
                .orElseGet(cached::subscribe);
        command.<Supplier<Object>>keep(() -> {
            Config.Update update = updates.next();
            return update.current().map(now -> apply(update, now)).orElse(null);
        });
        return null;
    }

    private static Object apply(Config.Update update, Revision now) {
        if (now.text().startsWith("bad")) {
            update.reject(now.text());
        } else {
            update.acknowledge();
        }
        return update.stale()
                ? Map.of("revision", now.revision(), "data", now.text(), "stale", true)
                : Map.of("revision", now.revision(), "data", now.text());
    }
}
