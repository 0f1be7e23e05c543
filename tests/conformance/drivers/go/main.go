// The conformance driver of the Go SDK: it carries out commands from stdin, and replies on stdout.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"latchd"
)

type object = map[string]any

// command has the arguments of every op. One that may be absent, and has no fitting zero, is a pointer.
type command struct {
	ID, On                         int
	Op                             string
	Servers, Cacert, Cert, Key     string
	ServerName                     string `json:"server_name"`
	OnlyGivenServers               *bool  `json:"only_given_servers"`
	SessionTimeoutMs               *int64 `json:"session_timeout_ms"`
	ConnectTimeoutMs               *int64 `json:"connect_timeout_ms"`
	WaitMs                         *int64 `json:"wait_ms"`
	IfRevision                     *int32 `json:"if_revision"`
	CreatorOnly                    bool   `json:"creator_only"`
	AllowOffline                   bool   `json:"allow_offline"`
	SubscriberID                   string `json:"subscriber_id"`
	CacheFile                      string `json:"cache_file"`
	Message, Format                string
	IncludeUnhealthy               bool `json:"include_unhealthy"`
	Logins                         [][2]string
	Path, Data, Name, Owner        string
	Service, Address, Zone, Check  string
	Paths                          []string
	Ephemeral, Sequential, Parents bool
	Recursive, Try                 bool
	Version                        *int32
	Revision                       int32
	Fence                          *int
	Size, Permits, Priority, Count uint32
	Delta                          json.Number
	Steps                          []command
}

var (
	// What commands have made, and how to cancel each command, by its id.
	made, cancels sync.Map
	outputMutex   sync.Mutex
	running       sync.WaitGroup
)

func main() {
	// As the first example of docs/go.md does.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	inputEnded := make(chan struct{})
	go func() {
		defer close(inputEnded)
		obey(ctx)
	}()
	select {
	case <-inputEnded:
	case <-ctx.Done():
		running.Wait()
		for _, value := range made.Range {
			if client, ok := value.(*latchd.Client); ok {
				_ = client.Close()
			}
		}
	}
}

func obey(ctx context.Context) {
	for input := json.NewDecoder(os.Stdin); ; {
		var c command
		if err := input.Decode(&c); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		ctx, cancel := context.WithCancel(ctx)
		cancels.Store(c.ID, cancel)
		running.Go(func() {
			if result, err := c.run(ctx); err != nil {
				c.emit("error", describe(err))
			} else {
				c.emit("result", result)
			}
		})
	}
}

func (c command) emit(key string, value any) {
	message := object{"id": c.ID, "at": time.Now().UnixMilli(), key: value}
	outputMutex.Lock()
	defer outputMutex.Unlock()
	if err := json.NewEncoder(os.Stdout).Encode(message); err != nil {
		log.Fatal(err)
	}
}

func describe(err error) object {
	if failure, ok := errors.AsType[*latchd.Error](err); ok {
		return object{"reason": failure.Reason, "outcome": failure.Outcome, "message": failure.Message}
	}
	return object{"reason": "DRIVER", "outcome": latchd.Unknown, "message": err.Error()}
}

func lookUp[T any](id int) T {
	value, _ := made.Load(id)
	return value.(T)
}

// keep keeps what the command has made under its id.
func (c command) keep[T any](value T, err error) (any, error) {
	if err == nil {
		made.Store(c.ID, value)
	}
	return true, err
}

func (c command) connect(ctx context.Context) (any, error) {
	var options []latchd.ConnectOption
	for _, setting := range []struct {
		value  string
		option func(string) latchd.ConnectOption
	}{
		{c.Cacert, latchd.WithCACert},
		{c.Cert, latchd.WithCert},
		{c.Key, latchd.WithKey},
		{c.ServerName, latchd.WithServerName},
	} {
		if setting.value != "" {
			options = append(options, setting.option(setting.value))
		}
	}
	for _, login := range c.Logins {
		options = append(options, latchd.WithDigest(login[0], login[1]))
	}
	if c.OnlyGivenServers != nil {
		options = append(options, latchd.WithOnlyGivenServers(*c.OnlyGivenServers))
	}
	if c.AllowOffline {
		options = append(options, latchd.WithAllowOffline())
	}
	if c.SessionTimeoutMs != nil {
		options = append(options, latchd.WithSessionTimeout(duration(*c.SessionTimeoutMs)))
	}
	if c.ConnectTimeoutMs != nil {
		options = append(options, latchd.WithConnectTimeout(duration(*c.ConnectTimeoutMs)))
	}
	client, err := latchd.Connect(ctx, c.Servers, options...)
	if err != nil {
		return nil, err
	}
	made.Store(c.ID, client)
	return object{"session_timeout_ms": client.SessionTimeout().Milliseconds()}, nil
}

func duration(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

// options returns an option for each optional argument that the command has.
func (c command) options() (options []latchd.Option) {
	add := func(isGiven bool, option latchd.Option) {
		if isGiven {
			options = append(options, option)
		}
	}
	add(c.Ephemeral, latchd.Ephemeral())
	add(c.Sequential, latchd.Sequential())
	add(c.Parents, latchd.Parents())
	add(c.Recursive, latchd.Recursive())
	add(c.CreatorOnly, latchd.WithACL(latchd.CreatorOnlyACL()))
	add(c.Owner != "", latchd.Owner(c.Owner))
	add(c.Message != "", latchd.Message(c.Message))
	add(c.Permits != 0, latchd.Permits(c.Permits))
	add(c.Priority != 0, latchd.Priority(c.Priority))
	if c.WaitMs != nil {
		add(true, latchd.Wait(duration(*c.WaitMs)))
	}
	if c.Version != nil {
		add(true, latchd.Version(*c.Version))
	}
	if c.IfRevision != nil {
		add(true, latchd.IfRevision(*c.IfRevision))
	}
	if c.Fence != nil {
		add(true, latchd.Fenced(c.fence()))
	}
	return options
}

func (c command) fence() latchd.Fence { return lookUp[claim](*c.Fence).Fence() }
