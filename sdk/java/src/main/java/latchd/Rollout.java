package latchd;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import latchd.engine.Failure;
import latchd.v1.ConfigOuterClass;
import latchd.v1.ConfigOuterClass.WaitAppliedRequest;

/**
 * How far a revision of a config has come.
 *
 * @param complete every member answered, and every live subscriber has applied the revision
 * @param applied how many subscribers have applied it
 * @param remaining how many have not
 * @param subscribers those that have not, up to 1,000
 * @param unanswered the ids of the members that did not answer for their subscribers
 */
public record Rollout(
        boolean complete,
        int applied,
        int remaining,
        List<Config.Subscriber> subscribers,
        List<Long> unanswered) {
    /** How much longer than a wait its answer may take, since a member that is down is waited for too. */
    private static final Duration MARGIN = Duration.ofSeconds(10);

    static Rollout await(Caller caller, WaitAppliedRequest.Builder request, Duration wait) {
        long milliseconds = Math.max(0, TimeUnit.MILLISECONDS.convert(wait));
        var feed = caller.engine().subscribe("Config/WaitApplied", request.setWaitMs(milliseconds).build());
        Decoder<Rollout> decoder = bytes -> of(ConfigOuterClass.Rollout.parseFrom(bytes));
        try (var answer = new Subscription<>(feed, decoder)) {
            String why = "no member said in time which subscribers have applied the revision";
            return answer.poll(MARGIN.plusMillis(milliseconds))
                    .orElseThrow(new Failure(ErrorKind.UNAVAILABLE, Outcome.NOT_APPLIED, why)::toException);
        }
    }

    private static Rollout of(ConfigOuterClass.Rollout wire) {
        var rest = wire.getSubscribersList().stream().map(Config.Subscriber::of).toList();
        return new Rollout(
                wire.getComplete(), wire.getApplied(), wire.getRemaining(), rest, wire.getUnansweredList());
    }
}
