package latchd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import latchd.Acl.Permission;
import org.junit.jupiter.api.Test;

class SettingsTest {
    private static Builder with(Map<String, String> variables) {
        return new Builder(new Variables(variables::get));
    }

    @Test
    void variablesFillOnlyWhatIsUnset() {
        var variables = Map.of(
                "LATCHD_SERVER", "a, b:1 ,[::1],",
                "LATCHD_ONLY_GIVEN_SERVERS", "true",
                "LATCHD_AUTH", "ada:pass:word",
                "LATCHD_SESSION_TIMEOUT", "1m 30s",
                "LATCHD_CONNECT_TIMEOUT", "not read");
        var settings = with(variables).inOrder().connectTimeout(Duration.ofSeconds(1)).settings();
        assertEquals("[a:2181, b:1, [::1]:2181]", settings.seeds().toString());
        assertFalse(settings.learnsMembers());
        assertEquals(List.of("ada:pass:word"), settings.logins());
        assertEquals(Duration.ofSeconds(90), settings.sessionTimeout());
        assertEquals(Duration.ofSeconds(1), settings.connectTimeout());
    }

    @Test
    void aMalformedVariableIsNamedAndNotShown() {
        var malformed = Map.of(
                "LATCHD_AUTH", "secret",
                "LATCHD_SESSION_TIMEOUT", "1 secret",
                "LATCHD_ONLY_GIVEN_SERVERS", "secret",
                "LATCHD_CACERT", "");
        malformed.forEach((name, value) -> {
            Builder builder = with(Map.of(name, value));
            String message = assertThrows(LatchdException.class, builder::settings).getMessage();
            assertTrue(message.contains(name) && !message.contains("secret"), message);
        });
    }

    @Test
    void aServerIsAHostAndAPort() {
        for (String bad : List.of("", "a:b", "a:99999", ":1", "http://a:1", "a:1/chroot", "u@a:1", "::1")) {
            var refusal = assertThrows(LatchdException.class, with(Map.of()).servers(bad)::settings, bad);
            assertEquals(ErrorKind.BAD_ARGUMENT, refusal.kind());
        }
    }

    @Test
    void anAclWithCommasInASubjectIsReadAsItIsPrinted() {
        Acl acl = Acl.empty()
                .allow("x509", "CN=app,O=Shop\\, Inc,C=NL", Permission.WRITE)
                .allowUser("ada", "pw", Permission.READ)
                .allow("x509", "CN=a:b,O=c", Permission.values());
        assertEquals(acl, Acl.parse(acl.toString()));
        assertThrows(LatchdException.class, () -> Acl.parse("x509:CN=app,world:anyone:r"));
    }
}
