import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import latchd.Acl;
import latchd.Check;
import latchd.Claim;
import latchd.Client;
import latchd.Option;
import latchd.Service;

/** A command's arguments, and what earlier commands have made. */
record Command(JsonObject fields) {
    private static final Map<Long, Object> MADE = new ConcurrentHashMap<>();

    long id() {
        return fields.get("id").getAsLong();
    }

    Optional<JsonElement> find(String name) {
        return Optional.ofNullable(fields.get(name)).filter(value -> !value.isJsonNull());
    }

    String text(String name) {
        return fields.get(name).getAsString();
    }

    int number(String name) {
        return fields.get(name).getAsInt();
    }

    boolean is(String name) {
        return find(name).map(JsonElement::getAsBoolean).orElse(false);
    }

    Optional<Duration> time(String name) {
        return find(name).map(value -> Duration.ofMillis(value.getAsLong()));
    }

    List<JsonElement> list(String name) {
        return find(name).map(value -> value.getAsJsonArray().asList()).orElse(List.of());
    }

    String path() {
        return text("path");
    }

    <T> T keep(T made) {
        MADE.put(id(), made);
        return made;
    }

    /** What the command named by this argument has made. */
    <T> T made(String name, Class<T> type) {
        return type.cast(MADE.get(fields.get(name).getAsLong()));
    }

    Client client() {
        return made("on", Client.class);
    }

    Service service() {
        String zone = find("zone").map(JsonElement::getAsString).orElse("");
        Service service = client().service(text("service")).zone(zone);
        return is("include_unhealthy") ? service.includeUnhealthy() : service;
    }

    Optional<Check> check() {
        return find("check")
                .map(file -> Check.of(() -> obey(Files.readString(Path.of(file.getAsString())))))
                .map(check -> check.withInterval(Duration.ofMillis(50)).withFailures(2).withPasses(2));
    }

    private static boolean obey(String word) throws InterruptedException {
        if (word.equals("hang")) {
            Thread.sleep(Long.MAX_VALUE);
        } else if (!word.equals("pass")) {
            throw new IllegalStateException(word);
        }
        return true;
    }

    Option[] options() {
        List<Option> options = new ArrayList<>();
        for (String name : fields.keySet()) {
            find(name).map(value -> option(name, value)).ifPresent(options::add);
        }
        return options.toArray(Option[]::new);
    }

    private Option option(String name, JsonElement value) {
        return switch (name) {
            case "ephemeral" -> is(name) ? Option.ephemeral() : null;
            case "sequential" -> is(name) ? Option.sequential() : null;
            case "parents" -> is(name) ? Option.parents() : null;
            case "recursive" -> is(name) ? Option.recursive() : null;
            case "creator_only" -> is(name) ? Acl.creatorOnly() : null;
            case "version" -> Option.version(value.getAsInt());
            case "fence" -> made(name, Claim.class).fence();
            case "owner" -> Option.owner(value.getAsString());
            case "wait_ms" -> Option.maxWait(Duration.ofMillis(value.getAsLong()));
            case "permits" -> Option.permits(value.getAsInt());
            case "priority" -> Option.priority(value.getAsInt());
            case "message" -> Option.message(value.getAsString());
            case "if_revision" -> Option.ifRevision(value.getAsInt());
            default -> null;
        };
    }
}
