package latchd;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;

/**
 * A service's instances or a group's members, after a change.
 *
 * @param all all of them, by id
 * @param joined those that are new since the last update
 * @param changed those that differ since the last update
 * @param gone those that are gone since the last update
 */
public record Roster<T>(SortedMap<String, T> all, List<T> joined, List<T> changed, List<T> gone) {
    /** Keeps a roster from a stream of resets and changes. */
    static final class Fold<T> {
        private final Function<T, String> id;
        private final SortedMap<String, T> known = new TreeMap<>();
        /** What was known before a reset, and has not been named since. */
        private final Map<String, T> unconfirmed = new TreeMap<>();
        private final List<T> joined = new ArrayList<>();
        private final List<T> changed = new ArrayList<>();
        private final List<T> gone = new ArrayList<>();

        Fold(Function<T, String> id) {
            this.id = id;
        }

        /** Takes one message, and gives null if more of its change follows. */
        Roster<T> take(boolean reset, List<T> present, List<String> goneIds, boolean more) {
            if (reset) {
                unconfirmed.putAll(known);
                known.clear();
            }
            goneIds.stream().map(known::remove).filter(Objects::nonNull).forEach(gone::add);
            for (T entry : present) {
                T replaced = known.put(id.apply(entry), entry);
                T before = replaced == null ? unconfirmed.remove(id.apply(entry)) : replaced;
                if (!entry.equals(before)) {
                    (before == null ? joined : changed).add(entry);
                }
            }
            if (more) {
                return null;
            }
            gone.addAll(unconfirmed.values());
            unconfirmed.clear();
            var all = Collections.unmodifiableSortedMap(new TreeMap<>(known));
            return new Roster<>(all, drain(joined), drain(changed), drain(gone));
        }

        private List<T> drain(List<T> entries) {
            List<T> copy = List.copyOf(entries);
            entries.clear();
            return copy;
        }
    }
}
