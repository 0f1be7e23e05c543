package latchd

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	envServer           = "LATCHD_SERVER"
	envOnlyGivenServers = "LATCHD_ONLY_GIVEN_SERVERS"
	envAuth             = "LATCHD_AUTH"
	envSessionTimeout   = "LATCHD_SESSION_TIMEOUT"
	envConnectTimeout   = "LATCHD_CONNECT_TIMEOUT"
	envCACert           = "LATCHD_CACERT"
	envCert             = "LATCHD_CERT"
	envKey              = "LATCHD_KEY"
	envServerName       = "LATCHD_SERVER_NAME"
)

// readVariables fills in what no option has set. An empty variable is an error, since to ignore an empty
// LATCHD_CACERT would turn TLS off. The error leaves the value out, as it may be a password.
func (s *settings) readVariables() error {
	const aTime = "a time such as 10s or 500ms"
	text := func(field *string) func(string) bool {
		return func(value string) bool { *field = value; return true }
	}
	duration := func(field *time.Duration) func(string) bool {
		return func(value string) (ok bool) { *field, ok = parseDuration(value); return ok }
	}
	for _, variable := range []struct {
		name, syntax string
		set          func(value string) bool
	}{
		{envServer, "HOST:PORT,...", text(&s.servers)},
		{envOnlyGivenServers, "true or false", func(value string) bool {
			s.onlyGivenServers = value == "true"
			return value == "true" || value == "false"
		}},
		{envAuth, "USER:PASSWORD", func(value string) bool {
			s.logins = []string{value}
			return strings.Contains(value, ":")
		}},
		{envSessionTimeout, aTime, duration(&s.sessionTimeout)},
		{envConnectTimeout, aTime, duration(&s.connectTimeout)},
		{envCACert, "a file", func(value string) bool { s.cacert = &value; return true }},
		{envCert, "a file", text(&s.cert)},
		{envKey, "a file", text(&s.key)},
		{envServerName, "a name", text(&s.serverName)},
	} {
		value, isSet := os.LookupEnv(variable.name)
		if isSet && !s.given[variable.name] && (value == "" || !variable.set(value)) {
			return badArgument("%s must be %s", variable.name, variable.syntax)
		}
	}
	return nil
}

var (
	durationTerm = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*(\pL+)\s*`)
	unitNames    = map[time.Duration]string{
		time.Nanosecond:          "ns nsec nanos",
		time.Microsecond:         "us µs usec",
		time.Millisecond:         "ms msec millis",
		time.Second:              "s sec secs second seconds",
		time.Minute:              "m min mins minute minutes",
		time.Hour:                "h hr hrs hour hours",
		24 * time.Hour:           "d day days",
		7 * 24 * time.Hour:       "w wk wks week weeks",
		2_630_016 * time.Second:  "M month months",
		31_557_600 * time.Second: "y yr yrs year years",
	}
)

// parseDuration reads a time as the command line does, such as "1min 30s". [time.ParseDuration] knows
// neither spaces nor those units.
func parseDuration(text string) (time.Duration, bool) {
	var total float64
	for text != "" && text != "0" {
		term := durationTerm.FindStringSubmatch(text)
		if term == nil {
			return 0, false
		}
		count, err := strconv.ParseFloat(term[1], 64)
		unit := durationUnit(term[2])
		if err != nil || unit == 0 {
			return 0, false
		}
		total += count * float64(unit)
		text = text[len(term[0]):]
	}
	return time.Duration(min(total, float64(maxTimeout))), true
}

func durationUnit(name string) time.Duration {
	for unit, names := range unitNames {
		if slices.Contains(strings.Fields(names), name) {
			return unit
		}
	}
	return 0
}
