package latchd;

import io.grpc.ChannelCredentials;
import io.grpc.TlsChannelCredentials;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.PublicKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import javax.net.ssl.KeyManager;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.TrustManager;
import javax.net.ssl.TrustManagerFactory;
import latchd.engine.Failure;

/** Turns PEM files into what the JDK's TLS takes, so that a bad file is reported before any connection. */
final class Tls {
    private static final int SEQUENCE = 0x30;
    private static final int OCTET_STRING = 0x04;
    private static final byte[] VERSION_0 = {0x02, 1, 0};

    private Tls() {}

    static ChannelCredentials credentials(TrustManager[] trust, Optional<KeyManager[]> identity) {
        var credentials = TlsChannelCredentials.newBuilder().trustManager(trust);
        identity.ifPresent(credentials::keyManager);
        return credentials.build();
    }

    static TrustManager[] trust(Path authorities) {
        try {
            KeyStore store = emptyStore();
            for (Certificate authority : certificates(authorities)) {
                store.setCertificateEntry("authority" + store.size(), authority);
            }
            var factory = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
            factory.init(store);
            return factory.getTrustManagers();
        } catch (GeneralSecurityException | IOException | IllegalArgumentException error) {
            throw Failure.badArgument("cannot use " + authorities + ": " + error);
        }
    }

    static KeyManager[] identity(Path cert, Path key) {
        try {
            Certificate[] chain = certificates(cert);
            KeyStore store = emptyStore();
            store.setKeyEntry("client", privateKey(key, chain[0].getPublicKey()), new char[0], chain);
            var factory = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
            factory.init(store, new char[0]);
            return factory.getKeyManagers();
        } catch (GeneralSecurityException | IOException | IllegalArgumentException error) {
            throw Failure.badArgument("cannot use " + cert + " with the key in " + key + ": " + error);
        }
    }

    private static KeyStore emptyStore() throws GeneralSecurityException, IOException {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        return store;
    }

    private static Certificate[] certificates(Path file) throws GeneralSecurityException {
        List<Certificate> found = new ArrayList<>();
        for (MatchResult block : blocks(file, "CERTIFICATE", "certificate")) {
            var bytes = new ByteArrayInputStream(Base64.getMimeDecoder().decode(block.group(2)));
            found.add(CertificateFactory.getInstance("X.509").generateCertificate(bytes));
        }
        return found.toArray(Certificate[]::new);
    }

    private static PrivateKey privateKey(Path file, PublicKey match) throws GeneralSecurityException {
        MatchResult block = blocks(file, "(?:RSA |EC )?PRIVATE KEY", "unencrypted private key").getFirst();
        byte[] key = Base64.getMimeDecoder().decode(block.group(2));
        if (!block.group(1).equals("PRIVATE KEY")) {
            // The JDK reads only PKCS #8, which is the older forms behind the name of their algorithm.
            key = der(SEQUENCE, VERSION_0, algorithmOf(match), der(OCTET_STRING, key));
        }
        return KeyFactory.getInstance(match.getAlgorithm()).generatePrivate(new PKCS8EncodedKeySpec(key));
    }

    /** The first element of the key's encoding. */
    private static byte[] algorithmOf(PublicKey key) {
        byte[] info = key.getEncoded();
        int start = info[1] < 0 ? 2 + (info[1] & 0x7f) : 2;
        return Arrays.copyOfRange(info, start, start + 2 + info[start + 1]);
    }

    private static byte[] der(int tag, byte[]... parts) {
        int size = Arrays.stream(parts).mapToInt(part -> part.length).sum();
        int sizeBytes = Math.ceilDiv(BigInteger.valueOf(size).bitLength(), 8);
        var element = new ByteArrayOutputStream();
        element.write(tag);
        if (size > 0x7f) {
            element.write(0x80 | sizeBytes);
        }
        for (int index = sizeBytes - 1; index >= 0; index--) {
            element.write(size >> 8 * index);
        }
        Arrays.stream(parts).forEach(element::writeBytes);
        return element.toByteArray();
    }

    /** Each has its label as group 1, and its base64 as group 2. */
    private static List<MatchResult> blocks(Path file, String label, String what) {
        try {
            var block = Pattern.compile("-----BEGIN (" + label + ")-----([\\w+/=\\s]+)-----END");
            var found = block.matcher(Files.readString(file, StandardCharsets.ISO_8859_1)).results().toList();
            if (found.isEmpty()) {
                throw Failure.badArgument(file + " has no " + what + " in PEM form");
            }
            return found;
        } catch (IOException error) {
            throw Failure.badArgument("cannot read " + file + ": " + error.getClass().getSimpleName());
        }
    }
}
