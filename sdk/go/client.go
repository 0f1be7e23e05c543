// Package latchd is the client of latchd, a service for distributed locks and other recipes.
//
// A [Client] keeps its session, sends heartbeats, moves between members and retries by itself:
//
//	client, err := latchd.Connect(ctx, "a:2181,b:2181")
//	held, err := client.Lock(ctx, "/jobs/billing")
//	bill(held.Context(), held.Token()) // the context is cancelled on loss
//	err = held.Release(ctx)
//
// Everything is safe for concurrent use. Errors are of type [*Error].
//
// A method that returns an iterator subscribes when a loop over it begins, and unsubscribes when the
// loop ends. The first update is the present state. The subscription outlasts outages and expired
// sessions, and never skips or repeats. An error, such as that of a cancelled context, is its last update.
package latchd

import (
	"context"
	"sync"
	"time"
)

// Client is a connection to a cluster, with one session at a time. It moves to another member when
// its own fails, and opens a new session when the old one expires.
type Client struct {
	engine *engine
	close  func() error
}

// Connect opens a session on one of servers, given as "host:port,host:port". If that is empty, they are
// those of LATCHD_SERVER, or else 127.0.0.1:2181. The context bounds only this call.
func Connect(ctx context.Context, servers string, options ...ConnectOption) (*Client, error) {
	settings, err := newSettings(servers, options)
	if err != nil {
		return nil, err
	}
	engine := newEngine(settings)
	if err := engine.start(ctx); err != nil {
		return nil, err
	}
	return &Client{engine, sync.OnceValue(engine.close)}, nil
}

// Close ends the session and the client's goroutines. Its holds are lost, and its ephemeral nodes go at
// once. It waits at most the connect timeout for the server to confirm.
func (c *Client) Close() error { return c.close() }

// SessionID returns the id of the session, as in [Stat.EphemeralOwner], or 0 between sessions.
func (c *Client) SessionID() uint64 {
	c.engine.lock()
	defer c.engine.unlock()
	return c.engine.session.GetId()
}

// SessionTimeout returns the timeout that the server granted, or 0 between sessions.
func (c *Client) SessionTimeout() time.Duration {
	c.engine.lock()
	defer c.engine.unlock()
	return fromMilliseconds(c.engine.session.GetTimeoutMs())
}

// ValidFor returns how long the session is sure to last if no further heartbeat is answered.
func (c *Client) ValidFor() time.Duration { return c.engine.validFor() }

// Server returns the member that the client is connected to, or "".
func (c *Client) Server() string {
	c.engine.lock()
	defer c.engine.unlock()
	if link := c.engine.link; link != nil && link.isAttached {
		return link.address
	}
	return ""
}
