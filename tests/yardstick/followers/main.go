// Drains one instance of a service again and again, and times how its followers and one gRPC caller hear of
// it. drain.py runs it.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"log"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

const (
	instances  = 3
	mostRounds = 15
)

// A registry has the service "api".
type registry interface {
	register(instance *net.TCPAddr)
	setDraining(instance *net.TCPAddr, draining bool)
	// follow reports the addresses in service, at first and at each change, on a connection of its own.
	follow(server string, report func(addresses []string))
	// dial gives a channel that takes turns among them.
	dial() *grpc.ClientConn
}

var plain = grpc.WithTransportCredentials(insecure.NewCredentials())

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// An instance notes when it was last called.
type instance struct {
	address  *net.TCPAddr
	lastCall atomic.Pointer[time.Time]
}

func serve() *instance {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	served := &instance{address: listener.Addr().(*net.TCPAddr)}
	served.lastCall.Store(&time.Time{})
	note := func(ctx context.Context, in any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		served.lastCall.Store(new(time.Now()))
		return next(ctx, in)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(note))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener)
	return served
}

func keepCalling(channel *grpc.ClientConn) {
	stub := grpc_health_v1.NewHealthClient(channel)
	for {
		must(stub.Check(context.Background(), &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true)))
		time.Sleep(200 * time.Microsecond)
	}
}

// startFollowers returns once all have the service. Each then calls Done whenever its number of instances
// changes.
func startFollowers(service registry, servers []string, count int) *sync.WaitGroup {
	updated := new(sync.WaitGroup)
	for number := range count {
		updated.Add(1)
		known := 0
		go service.follow(servers[number%len(servers)], func(addresses []string) {
			if len(addresses) != known && (known > 0 || len(addresses) == instances) {
				known = len(addresses)
				updated.Done()
			}
		})
		// More at once would overflow a server's backlog.
		if number%100 == 99 {
			updated.Wait()
		}
	}
	updated.Wait()
	return updated
}

func main() {
	kind := flag.String("kind", "latchd", "latchd, consul or consul-cached")
	hosts := flag.String("servers", "", "HOST:PORT,..., with the leader first")
	count := flag.Int("followers", 100, "how many follow the service")
	length := flag.Duration("for", 10*time.Second, "no round begins after this long")
	flag.Parse()
	servers := strings.Split(*hosts, ",")
	service := map[string]registry{
		"latchd":        latchd{servers[0]},
		"consul":        consul{servers[0], "stale"},
		"consul-cached": consul{servers[0], "cached"},
	}[*kind]

	var drained *instance
	for range instances {
		drained = serve()
		service.register(drained.address)
	}
	updated := startFollowers(service, servers, *count)
	go keepCalling(service.dial())
	change := func(draining bool) time.Duration {
		began := time.Now()
		updated.Add(*count)
		service.setDraining(drained.address, draining)
		updated.Wait()
		return time.Since(began)
	}

	// Time for every follower to acknowledge, or to ask again.
	rest := 100*time.Millisecond + time.Duration(*count)*70*time.Microsecond
	end := time.Now().Add(*length)
	for round := 0; round < mostRounds && time.Now().Before(end); round++ {
		time.Sleep(rest)
		for rested := time.Now(); drained.lastCall.Load().Before(rested); {
			time.Sleep(time.Millisecond)
		}
		began := time.Now()
		lastUpdate := change(true)
		time.Sleep(rest)
		// The caller has heard when the instance has been left alone for a while.
		for time.Since(*drained.lastCall.Load()) < rest {
			time.Sleep(time.Millisecond)
		}
		lastCall := max(0, drained.lastCall.Load().Sub(began))
		times := map[string]float64{"last_update": lastUpdate.Seconds(), "last_call": lastCall.Seconds()}
		check(json.NewEncoder(os.Stdout).Encode(times))
		change(false)
	}
}
