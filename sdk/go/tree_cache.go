package latchd

import (
	"context"
	"iter"
	"maps"
	"path"
	"slices"
)

const maxQueuedUpdates = 1024

// TreeCache is a node and all below it, kept up to date in the background until it is closed. It always
// shows a state that the tree really had, and never goes back. Through an outage it has the last one.
//
// Each stat is as of the node's own last change. Do not change the data that it returns.
type TreeCache struct {
	cache
	nodes map[string]Node
	// The names of the children of each path that has any.
	children  map[string]map[string]bool
	listeners map[chan []Event]bool
}

// TreeCache caches the node at root, which need not exist, and all below it. It returns once it is full.
func (c *Client) TreeCache(ctx context.Context, root string) (*TreeCache, error) {
	t := newTreeCache()
	watch := func(ctx context.Context) iter.Seq2[Changes, error] { return c.Watch(ctx, root, Recursive()) }
	if err := t.follow(ctx, c.engine, watch, t.apply); err != nil {
		return nil, err
	}
	return t, nil
}

func newTreeCache() *TreeCache {
	return &TreeCache{
		nodes:     map[string]Node{},
		children:  map[string]map[string]bool{},
		listeners: map[chan []Event]bool{},
	}
}

// Get returns the node at this absolute path.
func (t *TreeCache) Get(path string) (node Node, exists bool) {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	node, exists = t.nodes[path]
	return node, exists
}

// Children returns the names of a node's children, in order.
func (t *TreeCache) Children(path string) []string {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return slices.Sorted(maps.Keys(t.children[path]))
}

// Nodes returns all nodes as they were at one moment, by absolute path.
func (t *TreeCache) Nodes() map[string]Node {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return maps.Clone(t.nodes)
}

// Updates gives the cached nodes as creations, and then the events of each update. After a gap, they are
// the differences between the two states. A loop that lags by 1,024 updates ends with [ErrSlowReader].
func (t *TreeCache) Updates(ctx context.Context) iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		updates := make(chan []Event, maxQueuedUpdates)
		t.mutex.Lock()
		t.listeners[updates] = true
		events := each(slices.Sorted(maps.Keys(t.nodes)), func(path string) Event {
			return Event{Created, path, t.nodes[path]}
		})
		t.mutex.Unlock()
		defer func() {
			t.mutex.Lock()
			defer t.mutex.Unlock()
			delete(t.listeners, updates)
		}()
		hasNews := func() bool { return len(updates) > 0 || !t.serves(updates) }
		var err error
		for yield(events, err) && err == nil {
			if err = t.WaitFor(ctx, hasNews); err != nil {
				events = nil
			} else if events = <-updates; events == nil {
				err = newError(ErrSlowReader, Rejected, "the loop fell %d updates behind", cap(updates))
			}
		}
	}
}

func (t *TreeCache) serves(listener chan []Event) bool {
	t.mutex.RLock()
	defer t.mutex.RUnlock()
	return t.listeners[listener]
}

func (t *TreeCache) apply(changes Changes) {
	events := changes.Events
	if changes.Reset {
		events = t.differences(events)
	}
	var applied []Event
	for _, event := range events {
		if t.applyEvent(event) {
			applied = append(applied, event)
		}
	}
	if len(applied) == 0 {
		return
	}
	for listener := range t.listeners {
		select {
		case listener <- applied:
		default:
			delete(t.listeners, listener)
			close(listener)
		}
	}
}

// differences returns the events that lead from the cached nodes to a fresh state.
func (t *TreeCache) differences(state []Event) []Event {
	var changed []Event
	gone := maps.Clone(t.nodes)
	for _, event := range state {
		known, wasKnown := gone[event.Path]
		delete(gone, event.Path)
		if wasKnown {
			event.Kind = Changed
		}
		if !wasKnown || known.Stat.Mzxid != event.Stat.Mzxid || known.Stat.Aversion != event.Stat.Aversion {
			changed = append(changed, event)
		}
	}
	deleted := each(slices.Sorted(maps.Keys(gone)), func(path string) Event {
		return Event{Kind: Deleted, Path: path}
	})
	slices.Reverse(deleted)
	return append(deleted, changed...)
}

// applyEvent reports whether the event concerns the cache.
func (t *TreeCache) applyEvent(event Event) bool {
	parent, name := path.Dir(event.Path), path.Base(event.Path)
	if event.Kind == Deleted {
		_, wasKnown := t.nodes[event.Path]
		delete(t.nodes, event.Path)
		if delete(t.children[parent], name); len(t.children[parent]) == 0 {
			delete(t.children, parent)
		}
		return wasKnown
	}
	t.nodes[event.Path] = event.Node
	if event.Path != "/" {
		if t.children[parent] == nil {
			t.children[parent] = map[string]bool{}
		}
		t.children[parent][name] = true
	}
	return true
}
