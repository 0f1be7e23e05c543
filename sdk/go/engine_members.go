package latchd

import (
	"context"
	"encoding/base64"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

const (
	maxReplyBytes = 64 << 20
	windowBytes   = 8 << 20
	maxLearned    = 256
)

// members has the addresses that the client knows. Only the goroutine that connects changes it.
type members struct {
	// The seeds, then the learned members.
	addresses []string
	seeds     int
	learns    bool
	turn      int
}

func newMembers(s *settings) members {
	seeds := slices.Clone(s.seeds)
	if !s.inOrder {
		rand.Shuffle(len(seeds), func(i, j int) { seeds[i], seeds[j] = seeds[j], seeds[i] })
	}
	return members{addresses: seeds, seeds: len(seeds), learns: !s.onlyGivenServers}
}

func (m *members) count() int { return len(m.addresses) }

func (m *members) next() string {
	index := m.turn % len(m.addresses)
	m.turn = index + 1
	return m.addresses[index]
}

// learn takes the members that source names, in place of those learned before.
func (m *members) learn(source string, named []string) {
	if !m.learns || len(named) == 0 {
		return
	}
	m.addresses = m.addresses[:m.seeds]
	for _, member := range named[:min(len(named), maxLearned)] {
		// Another machine's loopback address would lead to this machine.
		if (isLocal(source) || !isLocal(member)) && !slices.Contains(m.addresses, member) {
			m.addresses = append(m.addresses, member)
		}
	}
}

func isLocal(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return host == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}

// dial makes a connection to one member, which connects at its first call.
func (s *settings) dial(address string) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if s.tls != nil {
		security = credentials.NewTLS(s.tls)
	}
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(security),
		grpc.WithNoProxy(),
		grpc.WithDisableRetry(),
		// Fixed windows also save the pings by which gRPC would measure the connection.
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
	)
}

// withLogins replaces the context's metadata, which is meant for other servers, by the client's logins.
func (s *settings) withLogins(ctx context.Context) context.Context {
	logins := metadata.MD{}
	for _, login := range s.logins {
		logins.Append("authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login)))
	}
	return metadata.NewOutgoingContext(ctx, logins)
}
