// This program runs the examples of docs/go.md and README.md, which docs_test.go appends to it.
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"latchd"
)

var (
	ctx      = context.Background()
	client   = must(latchd.Connect(ctx, ""))
	listener = must(net.Listen("tcp", "127.0.0.1:0"))
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func bill(ctx context.Context, token uint64) {
	if ctx.Err() != nil || token == 0 {
		log.Fatal("billing without the lock")
	}
}

func schedule(ctx context.Context) bool { return ctx.Err() == nil }

func main() {
	time.AfterFunc(time.Minute, func() { log.Fatal(errors.New("an example hangs")) })
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener)
	for number, example := range examples {
		if err := example(); err != nil {
			log.Fatalf("example %d: %v", number+1, err)
		}
	}
}
