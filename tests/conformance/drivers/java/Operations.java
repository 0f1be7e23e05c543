import com.google.gson.JsonElement;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import latchd.Acl;
import latchd.Builder;
import latchd.Changes;
import latchd.Claim;
import latchd.Claimant;
import latchd.Client;
import latchd.Data;
import latchd.Delivery;
import latchd.Group;
import latchd.Hold;
import latchd.Instance;
import latchd.KeptHold;
import latchd.KeptNode;
import latchd.Latchd;
import latchd.LatchdException;
import latchd.Membership;
import latchd.Op;
import latchd.Option;
import latchd.Registration;
import latchd.Round;
import latchd.Subscription;
import latchd.Ticket;
import latchd.TreeCache;
import latchd.WriteClaim;

/** Each command of the protocol, as calls of the SDK. */
final class Operations {
    private Operations() {}

    /** Gives the command's result. */
    static Object run(Command command) {
        return switch (command.text("op")) {
            case "connect" -> connect(command);
            case "cancel" -> done(() -> Driver.cancel(command.number("on")));
            case "block" -> done(() -> fillCommonPool(command.time("ms").orElseThrow()));
            case "cached" -> textOf(command.made("on", TreeCache.class).get(command.path()));
            case "next" -> command.made("on", Supplier.class).get();
            case "downgrade" -> report(command, command.made("on", WriteClaim.class).downgrade());
            case "state" -> state(command.made("on", Object.class));
            case "drain_own" -> done(command.made("on", Registration.class)::drain);
            case "release" -> done(() -> release(command.made("on", Object.class)));
            case "acknowledge" -> done(command.made("on", Delivery.class)::acknowledge);
            case "leave" -> done(command.made("on", Round.class)::leave);
            case "update" -> done(() -> command.made("on", Membership.class).update(command.text("data")));
            case "set_data" -> done(() -> command.made("on", KeptNode.class).set(command.text("data")));
            case "is_waiting" -> command.made("on", Ticket.class).isWaiting();
            case "granted" -> report(command, (Claim) command.made("on", Ticket.class).granted());
            case "withdraw" -> done(command.made("on", Ticket.class)::close);
            default -> onTree(command, command.client());
        };
    }

    private static Object onTree(Command command, Client client) {
        return switch (command.text("op")) {
            case "close" -> done(client::close);
            case "create" -> client.create(command.path(), command.text("data"), command.options()).path();
            case "get" -> {
                var node = client.get(command.path());
                yield Map.of("data", node.text(), "version", node.stat().version());
            }
            case "exists" -> client.exists(command.path()).isPresent();
            case "set" -> client.set(command.path(), command.text("data"), command.options()).version();
            case "delete" -> done(() -> client.delete(command.path(), command.options()));
            case "children" -> client.children(command.path());
            case "transaction" -> client.transaction(steps(command)).zxid();
            case "delete_in_parts" -> done(() -> client.deleteInParts(command.path()));
            case "pipeline" -> pipeline(command, client);
            case "tree_cache" -> done(() -> command.keep(client.treeCache(command.path())));
            case "watch" ->
                follow(command, client.watch(command.path(), command.options()), Operations::show);
            default -> hold(command, client, command.options());
        };
    }

    private static Object hold(Command command, Client client, Option... options) {
        String path = command.find("path").map(JsonElement::getAsString).orElse(null);
        return switch (command.text("op")) {
            case "lock" -> command.is("try")
                    ? client.tryLock(path, options).map(held -> report(command, held)).orElse(null)
                    : report(command, client.lock(path, options));
            case "request_lock" -> done(() -> command.keep(client.request().lock(path).inLine()));
            case "read_lock" -> report(command, client.readLock(path, options));
            case "write_lock" -> report(command, client.writeLock(path, options));
            case "semaphore" -> report(command, client.semaphore(path, command.number("size"), options));
            case "multi_lock" -> {
                var paths = command.list("paths").stream().map(JsonElement::getAsString).toList();
                yield command.keep(client.multiLock(paths, options)).fences().size();
            }
            case "campaign" -> report(command, client.latch(path).campaign(command.text("name")));
            case "enter" ->
                state(command.keep(client.doubleBarrier(path, command.number("size")).enter(options)));
            case "take" -> {
                var item = command.keep(client.queue(path).take(options)).item();
                yield Map.of("data", item.text(), "returns", item.returns());
            }
            case "pick" -> command.keep(command.service().pick()).instance().id();
            case "register" -> {
                var instance = Instance.at(command.text("address")).withId(command.text("name"));
                var service = command.service();
                var checked = command.check().map(check -> service.register(instance, check));
                yield command.keep(checked.orElseGet(() -> service.register(instance))).id();
            }
            case "join" ->
                state(command.keep(client.group(path).join(command.text("name"), command.text("data"))));
            case "keep_node" -> done(() -> command.keep(client.keepNode(path, command.text("data"))));
            default -> path == null ? byName(command, client) : byPath(command, client, path);
        };
    }

    private static Object byPath(Command command, Client client, String path) {
        return switch (command.text("op")) {
            case "inspect" -> {
                var lock = client.inspect(path);
                yield Map.of("holders", lock.holderCount(), "waiters", lock.waiterCount());
            }
            case "ask_to_release" -> client.askToRelease(path);
            case "leader" -> idOf(client.latch(path).leader());
            case "observe" -> follow(command, client.latch(path).observe(), Operations::idOf);
            case "lead_in_turns" -> done(() -> leadTwice(client, path, command.text("name")));
            case "barrier_set" -> done(client.barrier(path)::set);
            case "barrier_remove" -> done(client.barrier(path)::remove);
            case "barrier_wait" -> done(client.barrier(path)::await);
            case "put" -> done(() -> client.queue(path).put(command.text("data"), command.options()));
            case "pop" -> textOf(client.queue(path).pop());
            case "counter_add" -> "" + client.counter(path).add(Long.parseLong(command.text("delta")));
            case "counter_get" -> "" + client.counter(path).get();
            case "reserve_ids" -> "" + client.reserveIds(path, command.number("count")).first();
            case "members" ->
                client.group(path).members().stream().collect(Collectors.toMap(Group.Member::id, Data::text));
            default -> throw new UnsupportedOperationException(command.text("op"));
        };
    }

    private static Object byName(Command command, Client client) {
        return switch (command.text("op")) {
            case "instances" -> command.service().instances().stream()
                    .collect(Collectors.toMap(Instance::id, Operations::show));
            case "reasons" -> command.service().instances().stream()
                    .collect(Collectors.toMap(Instance::id, Instance::unhealthy));
            case "undrain" -> done(() -> command.service().undrain(command.text("name")));
            case "drain" -> done(() -> command.service().drain(command.text("name")));
            case "watch_service" ->
                follow(command, command.service().watch(), now -> now.all().keySet());
            default -> ConfigOperations.run(command, client.config(command.text("name")));
        };
    }

    private static Object connect(Command command) {
        Builder builder = Latchd.builder();
        Function<String, Optional<String>> text = name -> command.find(name).map(JsonElement::getAsString);
        text.apply("servers").ifPresent(builder::servers);
        text.apply("cacert").map(Path::of).ifPresent(builder::cacert);
        text.apply("cert").map(Path::of).ifPresent(builder::cert);
        text.apply("key").map(Path::of).ifPresent(builder::key);
        text.apply("server_name").ifPresent(builder::serverName);
        command.find("only_given_servers").ifPresent(only -> builder.onlyGivenServers(only.getAsBoolean()));
        if (command.is("allow_offline")) {
            builder.allowOffline();
        }
        command.time("session_timeout_ms").ifPresent(builder::sessionTimeout);
        command.time("connect_timeout_ms").ifPresent(builder::connectTimeout);
        for (JsonElement login : command.list("logins")) {
            var pair = login.getAsJsonArray();
            builder.digest(pair.get(0).getAsString(), pair.get(1).getAsString());
        }
        Client client = command.keep(builder.connect());
        return Map.of("session_timeout_ms", client.sessionTimeout().orElse(Duration.ZERO).toMillis());
    }

    private static List<Op<?>> steps(Command command) {
        List<Op<?>> steps = new ArrayList<>();
        if (command.find("fence").isPresent()) {
            steps.add(Op.checkHeld(command.made("fence", Claim.class).fence()));
        }
        for (JsonElement element : command.list("steps")) {
            var step = new Command(element.getAsJsonObject());
            steps.add(switch (step.text("op")) {
                case "create" -> Op.create(step.path(), step.text("data"));
                case "set" -> Op.set(step.path(), step.text("data"));
                case "delete" -> Op.delete(step.path());
                default -> Op.checkVersion(step.path(), step.number("version"));
            });
        }
        return steps;
    }

    private static List<String> pipeline(Command command, Client client) {
        var sent = command.list("steps").stream()
                .map(step -> new Command(step.getAsJsonObject()))
                .map(step -> step.text("op").equals("set")
                        ? Op.set(step.path(), step.text("data"))
                        : Op.setAcl(step.path(), Acl.readOnly()))
                .map(client::send)
                .toList();
        List<String> reasons = new ArrayList<>();
        for (var pending : sent) {
            try {
                pending.await();
                reasons.add(null);
            } catch (LatchdException error) {
                reasons.add(error.reason());
            }
        }
        return reasons;
    }

    private static Object report(Command command, Claim held) {
        command.keep(held);
        held.lost().thenRun(() -> Driver.send(command.id(), "event", "lost"));
        held.asked().thenRun(() -> Driver.send(command.id(), "event", "asked"));
        return Map.of("token", Long.toUnsignedString(held.token()), "node", held.node());
    }

    private static String state(Object hold) {
        var state = hold instanceof KeptHold kept ? kept.state() : ((Hold) hold).state();
        return state.name().toLowerCase(Locale.ROOT);
    }

    private static void release(Object hold) {
        switch (hold) {
            case KeptHold kept -> kept.close();
            case KeptNode node -> node.close();
            default -> ((Hold) hold).close();
        }
    }

    private static void leadTwice(Client client, String path, String id) {
        var terms = new AtomicInteger();
        client.leadInTurns(path, id, _ -> {
            if (terms.incrementAndGet() == 1) {
                Thread.sleep(Long.MAX_VALUE);
            }
            return false;
        });
    }

    private static void fillCommonPool(Duration time) {
        ForkJoinPool pool = ForkJoinPool.commonPool();
        var sleepers = Stream.generate(() -> pool.submit(() -> sleep(time))).limit(pool.getParallelism());
        sleepers.toList().forEach(sleeper -> sleeper.join());
    }

    private static Object sleep(Duration time) throws InterruptedException {
        Thread.sleep(time);
        return null;
    }

    private static <T> Object follow(Command command, Subscription<T> updates, Function<T, Object> show) {
        command.<Supplier<Object>>keep(() -> show.apply(updates.next()));
        return null;
    }

    private static Object show(Changes changes) {
        var events = changes.events().stream().map(event -> {
            Map<String, Object> shown = new HashMap<>(Map.of("kind", event.kind(), "path", event.path()));
            shown.put("data", event.data() == null ? null : event.text());
            return shown;
        });
        return Map.of("reset", changes.reset(), "events", events.toList());
    }

    private static Object show(Instance instance) {
        return Map.of("address", instance.address(), "draining", instance.draining());
    }

    private static String idOf(Optional<Claimant> leader) {
        return leader.map(Claimant::label).orElse(null);
    }

    private static String textOf(Optional<? extends Data> found) {
        return found.map(Data::text).orElse(null);
    }

    private static Object done(Runnable work) {
        work.run();
        return null;
    }
}
