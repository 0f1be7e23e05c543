package latchd

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"math"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"latchd/internal/clock"
)

const (
	defaultServers        = "127.0.0.1:2181"
	defaultPort           = "2181"
	defaultSessionTimeout = 10 * time.Second
	defaultConnectTimeout = 5 * time.Second
	minSessionTimeout     = 10 * time.Millisecond
	maxTimeout            = math.MaxUint32 * time.Millisecond
)

// ConnectOption is a setting for [Connect]. It takes the place of the variable that its comment names.
type ConnectOption func(*settings)

// WithSessionTimeout sets how long holds outlive a silent client: 10 s by default. The server keeps it
// within its bounds, and a shorter grant is logged as a warning. LATCHD_SESSION_TIMEOUT.
func WithSessionTimeout(timeout time.Duration) ConnectOption {
	return func(s *settings) { s.sessionTimeout, s.given[envSessionTimeout] = timeout, true }
}

// WithConnectTimeout sets how long to look for a member: 5 s by default. In an outage that outlasts the
// session, calls fail after about this long too. LATCHD_CONNECT_TIMEOUT.
func WithConnectTimeout(timeout time.Duration) ConnectOption {
	return func(s *settings) { s.connectTimeout, s.given[envConnectTimeout] = timeout, true }
}

// WithDigest logs in, for digest ACLs and admin calls. Repeat it to act as several users. LATCHD_AUTH.
func WithDigest(user, password string) ConnectOption {
	return func(s *settings) { s.logins, s.given[envAuth] = append(s.logins, user+":"+password), true }
}

// WithCACert turns TLS on, and trusts the authorities in this PEM file. LATCHD_CACERT.
func WithCACert(file string) ConnectOption {
	return func(s *settings) { s.cacert, s.given[envCACert] = new(file), true }
}

// WithCert presents the certificate in this PEM file, for mutual TLS. LATCHD_CERT.
func WithCert(file string) ConnectOption {
	return func(s *settings) { s.cert, s.given[envCert] = file, true }
}

// WithKey names the PEM file of the certificate's key, unless that one's file has it too. LATCHD_KEY.
func WithKey(file string) ConnectOption {
	return func(s *settings) { s.key, s.given[envKey] = file, true }
}

// WithServerName expects this name in the members' certificates, and not their host. LATCHD_SERVER_NAME.
func WithServerName(name string) ConnectOption {
	return func(s *settings) { s.serverName, s.given[envServerName] = name, true }
}

// WithTLS connects with this configuration, in place of all other options and variables for TLS.
func WithTLS(config *tls.Config) ConnectOption {
	return func(s *settings) {
		s.tls = cmp.Or(config.Clone(), &tls.Config{})
		for _, name := range []string{envCACert, envCert, envKey, envServerName} {
			s.given[name] = true
		}
	}
}

// WithOnlyGivenServers keeps the client from moving to the other members that its servers name. Use it
// behind a proxy or NAT. LATCHD_ONLY_GIVEN_SERVERS.
func WithOnlyGivenServers(only bool) ConnectOption {
	return func(s *settings) { s.onlyGivenServers, s.given[envOnlyGivenServers] = only, true }
}

// WithServersInOrder tries the servers in the order given. Otherwise it is random, to spread clients.
func WithServersInOrder() ConnectOption { return func(s *settings) { s.inOrder = true } }

// WithDefaultACL sets the ACL of all that the client and its recipes create. It is open by default.
func WithDefaultACL(acl ACL) ConnectOption { return func(s *settings) { s.acl = acl } }

// WithoutSession opens no session, which saves the cluster two writes. The client then cannot hold
// anything, and a write that is under way when the connection breaks has an unknown outcome.
func WithoutSession() ConnectOption { return func(s *settings) { s.withoutSession = true } }

// WithAllowOffline gives a client even if no member serves within the connect timeout. It goes on looking
// for one, and a subscriber can start from its [Config.CacheFile] meanwhile.
func WithAllowOffline() ConnectOption { return func(s *settings) { s.allowOffline = true } }

// WithLogger sets where warnings go: to [slog.Default] by default.
func WithLogger(logger *slog.Logger) ConnectOption { return func(s *settings) { s.logger = logger } }

type settings struct {
	servers          string
	seeds            []string
	onlyGivenServers bool
	inOrder          bool
	withoutSession   bool
	allowOffline     bool
	sessionTimeout   time.Duration
	connectTimeout   time.Duration
	logins           []string
	// It is a pointer so that an empty name is an error, and does not turn TLS off.
	cacert     *string
	cert       string
	key        string
	serverName string
	tls        *tls.Config
	acl        ACL
	logger     *slog.Logger
	now        func() time.Duration
	// The variables that an option has taken the place of.
	given map[string]bool
}

func newSettings(servers string, options []ConnectOption) (*settings, error) {
	s := &settings{
		servers:        cmp.Or(servers, defaultServers),
		sessionTimeout: defaultSessionTimeout,
		connectTimeout: defaultConnectTimeout,
		now:            clock.Now,
		given:          map[string]bool{envServer: servers != ""},
	}
	for _, option := range options {
		option(s)
	}
	for _, step := range []func() error{s.readVariables, s.parseServers, s.loadTLS} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if s.sessionTimeout < 0 || s.connectTimeout < 0 {
		return nil, badArgument("a timeout cannot be negative")
	}
	s.sessionTimeout = min(max(s.sessionTimeout, minSessionTimeout), maxTimeout)
	s.connectTimeout = min(s.connectTimeout, maxTimeout)
	return s, nil
}

func (s *settings) parseServers() error {
	for seed := range strings.SplitSeq(s.servers, ",") {
		if seed = strings.TrimSpace(seed); seed == "" {
			continue
		}
		address, err := url.Parse("//" + seed)
		if err != nil || address.Host != seed || address.Hostname() == "" ||
			(strings.Count(seed, ":") > 1 && seed[0] != '[') {
			return badArgument("the server %q is not host:port", seed)
		}
		port := cmp.Or(address.Port(), defaultPort)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return badArgument("the port of the server %q is too high", seed)
		}
		s.seeds = append(s.seeds, net.JoinHostPort(address.Hostname(), port))
	}
	if len(s.seeds) == 0 {
		return badArgument("no server is named: give host:port,host:port")
	}
	return nil
}

func (s *settings) loadTLS() error {
	switch {
	case s.tls != nil, s.cacert == nil && s.cert == "" && s.key == "" && s.serverName == "":
		return nil
	case s.cacert == nil:
		return badArgument("a cert, a key or a server name needs a cacert, which turns TLS on")
	case s.cert == "" && s.key != "":
		return badArgument("a key needs a cert")
	}
	authorities, err := os.ReadFile(*s.cacert)
	if err != nil {
		return badArgument("cannot read the cacert: %v", err)
	}
	s.tls = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: s.serverName}
	if !s.tls.RootCAs.AppendCertsFromPEM(authorities) {
		return badArgument("%s has no certificate in PEM", *s.cacert)
	}
	if s.cert != "" {
		identity, err := tls.LoadX509KeyPair(s.cert, cmp.Or(s.key, s.cert))
		if err != nil {
			return badArgument("cannot use the cert %s: %v", s.cert, err)
		}
		s.tls.Certificates = []tls.Certificate{identity}
	}
	return nil
}
