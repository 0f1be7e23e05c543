package latchd

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"
)

// The address of the server that all tests share. Each test has paths of its own.
var server string

func TestMain(m *testing.M) {
	if address := os.Getenv(waiterVariable); address != "" {
		waitUntilInterrupted(address)
		return
	}
	if os.Getenv("LATCHD") == "" {
		log.Fatal("set LATCHD to the server's binary")
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server = listener.Addr().String()
	ok(listener.Close())
	// The shell cleans up when its input ends, which is also when a test panics.
	const script = `data=$(mktemp -d); "$LATCHD" serve --listen "$0" --data-dir "$data" &
		read -r _; kill -KILL $!; wait; rm -rf "$data"`
	shell := exec.Command("sh", "-c", script, server)
	input := must(shell.StdinPipe())
	ok(shell.Start())
	defer shell.Wait()
	defer input.Close()
	ok(must(Connect(context.Background(), server, WithConnectTimeout(time.Minute))).Close())
	m.Run()
}

func connect(t testing.TB, options ...ConnectOption) *Client {
	patient := []ConnectOption{WithConnectTimeout(time.Minute), WithSessionTimeout(30 * time.Second)}
	client := must(Connect(t.Context(), server, append(patient, options...)...))
	t.Cleanup(func() { client.Close() })
	return client
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func check[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func checkError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func eventually(t *testing.T, what string, isMet func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !isMet(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute until %s", what)
		}
	}
}
