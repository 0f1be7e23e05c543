package latchd

import (
	"strings"
	"testing"
	"time"
)

func TestServersAreHostAndPort(t *testing.T) {
	seeds := must(newSettings("a, b:1 ,[::1],[::1]:2,", nil)).seeds
	check(t, seeds, []string{"a:2181", "b:1", "[::1]:2181", "[::1]:2"})
	for _, bad := range []string{",", "a:b", "a:99999", ":1", "http://a:1", "a:1/chroot", "u@a:1", "::1"} {
		checkError(t, errorOf(newSettings(bad, nil)), ErrBadArgument)
	}
}

func TestVariablesFillOnlyWhatNoOptionHasSet(t *testing.T) {
	t.Setenv(envServer, "a:1")
	t.Setenv(envAuth, "ada:pass:word")
	t.Setenv(envSessionTimeout, "1min 30.5s")
	t.Setenv(envConnectTimeout, "not read")
	s := must(newSettings("", []ConnectOption{WithConnectTimeout(time.Second)}))
	check(t, append(s.seeds, s.logins...), []string{"a:1", "ada:pass:word"})
	check(t, s.sessionTimeout, 90500*time.Millisecond)
	check(t, s.connectTimeout, time.Second)
}

func TestAMalformedVariableIsNamedAndNotShown(t *testing.T) {
	for name, value := range map[string]string{
		envAuth: "secret", envSessionTimeout: "1 secret", envOnlyGivenServers: "secret", envCACert: "",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, value)
			message := errorOf(newSettings("", nil)).Error()
			check(t, strings.Contains(message, name) && !strings.Contains(message, "secret"), true)
		})
	}
}

func TestHalfOfTheSettingsForTLSDoNotMeanPlainText(t *testing.T) {
	for _, option := range []ConnectOption{WithCACert(""), WithCert("client.pem"), WithServerName("a")} {
		checkError(t, errorOf(newSettings("a", []ConnectOption{option})), ErrBadArgument)
	}
}
