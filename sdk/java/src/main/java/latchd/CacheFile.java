package latchd;

import com.google.protobuf.InvalidProtocolBufferException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Objects;
import latchd.engine.Background;
import latchd.engine.Failure;
import latchd.v1.ConfigOuterClass;
import latchd.v1.ConfigOuterClass.CachedConfig;

/** The file in which a subscriber keeps its last value. */
final class CacheFile {
    private final Path path;
    private final String name;
    private ConfigOuterClass.Revision kept;

    /** A file that is missing, damaged or another config's has no value. */
    CacheFile(Path file, String name) {
        this.path = file.toAbsolutePath();
        this.name = name;
        if (Files.exists(path) ? !Files.isRegularFile(path) : !Files.isDirectory(path.getParent())) {
            throw refusal("it must be a regular file, in a folder that exists");
        }
        try {
            var cached = CachedConfig.parseFrom(Files.readAllBytes(path));
            kept = cached.hasRevision() && cached.getName().equals(name) ? cached.getRevision() : null;
        } catch (NoSuchFileException | InvalidProtocolBufferException _) {
            kept = null;
        } catch (IOException error) {
            throw refusal(error.toString());
        }
    }

    /** What the file has, or null. */
    ConfigOuterClass.Revision kept() {
        return kept;
    }

    /** A failure is only logged, since the subscriber still needs its updates. */
    void keep(ConfigOuterClass.Revision revision) {
        if (Objects.equals(kept, revision)) {
            return;
        }
        var cached = CachedConfig.newBuilder().setName(name);
        try {
            replace(revision == null ? cached.build() : cached.setRevision(revision).build());
            kept = revision;
        } catch (IOException error) {
            Background.warn("cannot keep a config's value in " + path + ": " + error);
        }
    }

    /** Only its owner may read a temporary file, which suits a value that may be a secret. */
    private void replace(CachedConfig cached) throws IOException {
        Path fresh = Files.createTempFile(path.getParent(), ".latchd-", "");
        try {
            try (var out = new FileOutputStream(fresh.toFile())) {
                cached.writeTo(out);
                out.getFD().sync();
            }
            Files.move(fresh, path, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(fresh);
        }
    }

    private LatchdException refusal(String why) {
        String message = "cannot keep a value in " + path + ": " + why;
        return Failure.rejected(ErrorKind.BAD_ARGUMENT, message).toException();
    }
}
