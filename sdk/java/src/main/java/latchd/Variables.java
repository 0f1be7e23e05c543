package latchd;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import latchd.engine.Failure;

/** Reads environment variables in the command line's syntax. */
record Variables(UnaryOperator<String> lookup) {
    private static final Pattern TIME_PART = Pattern.compile("\\G\\s*(\\d+(?:\\.\\d+)?)\\s*(\\p{L}+)\\s*");

    Optional<String> text(String name) {
        return read(name, "set to something, or unset", text -> text);
    }

    Optional<Path> file(String name) {
        return read(name, "a file", Path::of);
    }

    Optional<Boolean> flag(String name) {
        return read(name, "true or false", text -> text.matches("true|false") ? Boolean.valueOf(text) : null);
    }

    Optional<String> login(String name) {
        return read(name, "USER:PASSWORD", text -> text.contains(":") ? text : null);
    }

    Optional<Duration> time(String name) {
        return read(name, "a time such as 10s or 500ms", Variables::parseTime);
    }

    /**
     * {@code parse} gives null for what is malformed. An empty variable is an error, since to ignore an empty
     * LATCHD_CACERT would turn TLS off. The error leaves the value out, as it may be a password.
     */
    private <T> Optional<T> read(String name, String syntax, Function<String, T> parse) {
        String text = lookup.apply(name);
        T value = text == null || text.isEmpty() ? null : parse.apply(text);
        if (text != null && value == null) {
            throw Failure.badArgument(name + " must be " + syntax);
        }
        return Optional.ofNullable(value);
    }

    private static Duration parseTime(String text) {
        double seconds = 0;
        int end = 0;
        for (Matcher part = TIME_PART.matcher(text); part.find(); end = part.end()) {
            seconds += Double.parseDouble(part.group(1)) * secondsIn(part.group(2));
        }
        boolean isWhole = end == text.length() && !Double.isNaN(seconds) || text.equals("0");
        return isWhole ? Duration.ofNanos(Math.round(seconds * 1e9)) : null;
    }

    private static double secondsIn(String unit) {
        return switch (unit) {
            case "ns", "nsec", "nanos" -> 1e-9;
            case "us", "µs", "usec" -> 1e-6;
            case "ms", "msec", "millis" -> 1e-3;
            case "s", "sec", "secs", "second", "seconds" -> 1;
            case "m", "min", "mins", "minute", "minutes" -> 60;
            case "h", "hr", "hrs", "hour", "hours" -> 3600;
            case "d", "day", "days" -> 86_400;
            case "w", "wk", "wks", "week", "weeks" -> 604_800;
            case "M", "month", "months" -> 2_630_016;
            case "y", "yr", "yrs", "year", "years" -> 31_557_600;
            default -> Double.NaN;
        };
    }
}
