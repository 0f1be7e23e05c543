package latchd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.math.BigInteger;
import java.nio.file.Path;
import java.security.interfaces.ECPrivateKey;
import java.security.interfaces.RSAPrivateKey;
import javax.net.ssl.X509KeyManager;
import org.junit.jupiter.api.condition.EnabledIfEnvironmentVariable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** It needs openssl, so a plain {@code mvn package} leaves it out. */
@EnabledIfEnvironmentVariable(named = "LATCHD", matches = ".+")
class TlsTest {
    @TempDir
    private Path directory;

    private void openssl(String arguments) throws Exception {
        var command = new ProcessBuilder(("openssl " + arguments).split(" ")).directory(directory.toFile());
        assertEquals(0, command.redirectError(ProcessBuilder.Redirect.DISCARD).start().waitFor());
    }

    private BigInteger secretIn(String file) {
        var keys = (X509KeyManager) Tls.identity(directory.resolve("cert"), directory.resolve(file))[0];
        var key = keys.getPrivateKey("client");
        return key instanceof ECPrivateKey curve ? curve.getS() : ((RSAPrivateKey) key).getPrivateExponent();
    }

    @ParameterizedTest
    @ValueSource(strings = {"rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"})
    void aKeyIsReadInItsOlderFormToo(String algorithm) throws Exception {
        openssl("req -x509 -noenc -subj /CN=app -keyout pkcs8 -out cert -newkey " + algorithm);
        openssl("pkey -in pkcs8 -traditional -out older");
        assertEquals(secretIn("pkcs8"), secretIn("older"));
        String refusal = assertThrows(LatchdException.class, () -> secretIn("cert")).getMessage();
        assertTrue(refusal.contains("has no unencrypted private key"), refusal);
    }
}
