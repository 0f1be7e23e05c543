package latchd;

import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Arrays;
import java.util.Base64;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import latchd.engine.Failure;
import latchd.v1.Types;

/**
 * The ACL of one node; children do not inherit it. As an option, it takes the place of the client's default.
 * As text it is {@code scheme:id:permissions,...}, with the letters {@code cdrwa}, as in ZooKeeper.
 */
public record Acl(List<Entry> entries) implements Option {
    /** The permissions' letters, in their order. */
    private static final String LETTERS = "cdrwa";
    /** A certificate's subject has commas of its own: after a backslash, and before each NAME=. */
    private static final String SEPARATOR = "(?<!\\\\),(?![^:,]*=)";

    /** What an entry allows. */
    public enum Permission {
        /** Create children. */
        CREATE,
        /** Delete children. */
        DELETE,
        /** Read the data and list the children. */
        READ,
        /** Replace the data. */
        WRITE,
        /** Replace the ACL. */
        ADMIN
    }

    /** Who may do what. The schemes are world, auth, digest, ip and x509. */
    public record Entry(String scheme, String id, Set<Permission> permissions) {
        /** Copies the permissions. */
        public Entry {
            permissions = Set.copyOf(permissions);
        }

        @Override
        public String toString() {
            var letters = permissions.stream().sorted().map(has -> "" + LETTERS.charAt(has.ordinal()));
            return scheme + ":" + id + ":" + letters.collect(Collectors.joining());
        }
    }

    /** Copies the entries. */
    public Acl {
        entries = List.copyOf(entries);
    }

    /** No entry yet, to add some to. A node cannot have it: one created with it gets the default. */
    public static Acl empty() {
        return new Acl(List.of());
    }

    /** Anyone may do anything. */
    public static Acl open() {
        return empty().allow("world", "anyone", Permission.values());
    }

    /** Anyone may read, and nobody may do more. */
    public static Acl readOnly() {
        return empty().allow("world", "anyone", Permission.READ);
    }

    /** Whoever the caller is logged in as may do anything, and others nothing. */
    public static Acl creatorOnly() {
        return empty().allow("auth", "", Permission.values());
    }

    /** Reads the text form, or one of {@code open}, {@code read-only} and {@code creator-only}. */
    public static Acl parse(String text) {
        return switch (text) {
            case "open" -> open();
            case "read-only" -> readOnly();
            case "creator-only" -> creatorOnly();
            default -> new Acl(Arrays.stream(text.split(SEPARATOR, -1)).map(Acl::entry).toList());
        };
    }

    /** This ACL with one more entry. */
    public Acl allow(String scheme, String id, Permission... permissions) {
        var entry = new Entry(scheme, id, Set.copyOf(List.of(permissions)));
        return new Acl(Stream.concat(entries.stream(), Stream.of(entry)).toList());
    }

    /** This ACL with an entry for whoever logs in with this user and password. */
    public Acl allowUser(String user, String password, Permission... permissions) {
        try {
            byte[] login = (user + ":" + password).getBytes(StandardCharsets.UTF_8);
            byte[] hash = MessageDigest.getInstance("SHA-1").digest(login);
            return allow("digest", user + ":" + Base64.getEncoder().encodeToString(hash), permissions);
        } catch (NoSuchAlgorithmException error) {
            throw new IllegalStateException(error);
        }
    }

    @Override
    public String toString() {
        return entries.stream().map(Entry::toString).collect(Collectors.joining(","));
    }

    static Acl of(List<Types.AclEntry> entries) {
        Acl acl = empty();
        for (Types.AclEntry entry : entries) {
            var permissions = entry.getPermissionsList().stream().map(has -> Permission.valueOf(has.name()));
            acl = acl.allow(entry.getScheme(), entry.getId(), permissions.toArray(Permission[]::new));
        }
        return acl;
    }

    List<Types.AclEntry> toWire() {
        return entries.stream().map(entry -> {
            var wire = Types.AclEntry.newBuilder().setScheme(entry.scheme).setId(entry.id);
            entry.permissions.forEach(has -> wire.addPermissions(Types.Permission.valueOf(has.name())));
            return wire.build();
        }).toList();
    }

    private static Entry entry(String text) {
        int first = text.indexOf(':');
        int last = text.lastIndexOf(':');
        String letters = text.substring(last + 1);
        if (first == last || !letters.matches("[" + LETTERS + "]*")) {
            String message = "an ACL is open, read-only, creator-only, or entries such as world:anyone:cdrwa";
            throw Failure.rejected(ErrorKind.INVALID_ACL, message).toException();
        }
        Set<Permission> permissions = EnumSet.noneOf(Permission.class);
        letters.chars().forEach(letter -> permissions.add(Permission.values()[LETTERS.indexOf(letter)]));
        return new Entry(text.substring(0, first), text.substring(first + 1, last), permissions);
    }
}
