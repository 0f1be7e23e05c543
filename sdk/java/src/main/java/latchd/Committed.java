package latchd;

import java.util.List;
import latchd.v1.TreeOuterClass.TransactResponse;

/** A transaction that has applied. It has a result for each step but {@link Op#checkHeld}. */
public record Committed(List<Result> results, long zxid) {
    /**
     * What one step did.
     *
     * @param path the node that a create made, else empty
     * @param stat null for a delete or a check
     */
    public record Result(String path, Stat stat) {}

    static Committed of(TransactResponse response) {
        var results = response.getResultsList().stream()
                .map(step -> new Result(step.getPath(), step.hasStat() ? Stat.of(step.getStat()) : null));
        return new Committed(results.toList(), response.getZxid());
    }
}
