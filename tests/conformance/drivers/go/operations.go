package main

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"latchd"
)

// claim is a lock of either side, or a leadership.
type claim interface {
	Context() context.Context
	Asked() <-chan struct{}
	Fence() latchd.Fence
	Node() string
}

type nextUpdate func() (any, error)

func (c command) run(ctx context.Context) (any, error) {
	switch c.Op {
	case "connect":
		return c.connect(ctx)
	case "cancel":
		cancel, _ := cancels.Load(c.On)
		cancel.(context.CancelFunc)()
		return nil, nil
	case "cached":
		if node, exists := lookUp[*latchd.TreeCache](c.On).Get(c.Path); exists {
			return string(node.Data), nil
		}
		return nil, nil
	case "next":
		return lookUp[nextUpdate](c.On)()
	case "state":
		return lookUp[interface{ State() latchd.HoldState }](c.On).State(), nil
	case "drain_own":
		return nil, lookUp[*latchd.Registration](c.On).Drain(ctx)
	case "release":
		return nil, lookUp[interface{ Release(context.Context) error }](c.On).Release(ctx)
	case "downgrade":
		return c.claimed(lookUp[*latchd.WriteClaim](c.On).Downgrade(ctx))
	case "acknowledge":
		return nil, lookUp[*latchd.Delivery](c.On).Acknowledge(ctx)
	case "leave":
		return nil, lookUp[*latchd.Round](c.On).Leave(ctx)
	case "update":
		return nil, lookUp[*latchd.Membership](c.On).Update(ctx, []byte(c.Data))
	case "set_data":
		return nil, lookUp[*latchd.KeptNode](c.On).Set(ctx, []byte(c.Data))
	case "is_waiting":
		return lookUp[*latchd.Ticket[latchd.Claim]](c.On).IsWaiting(), nil
	case "granted":
		return c.claimed(lookUp[*latchd.Ticket[latchd.Claim]](c.On).Granted(ctx))
	case "withdraw":
		lookUp[*latchd.Ticket[latchd.Claim]](c.On).Close()
		return nil, nil
	default:
		return c.runOnClient(ctx, lookUp[*latchd.Client](c.On))
	}
}

func (c command) runOnClient(ctx context.Context, client *latchd.Client) (any, error) {
	data, options := []byte(c.Data), c.options()
	switch c.Op {
	case "close":
		return nil, client.Close()

	case "create":
		created, err := client.Create(ctx, c.Path, data, options...)
		return created.Path, err
	case "get":
		node, err := client.Get(ctx, c.Path)
		return object{"data": string(node.Data), "version": node.Stat.Version}, err
	case "exists":
		stat, err := client.Exists(ctx, c.Path)
		return stat != nil, err
	case "set":
		stat, err := client.Set(ctx, c.Path, data, options...)
		return stat.Version, err
	case "delete":
		return nil, client.Delete(ctx, c.Path, options...)
	case "children":
		names, err := client.Children(ctx, c.Path)
		return append([]string{}, names...), err
	case "transaction":
		return c.transaction(client).Commit(ctx)
	case "delete_in_parts":
		return nil, client.DeleteInParts(ctx, c.Path)
	case "pipeline":
		return c.pipeline(ctx, client), nil
	case "tree_cache":
		return c.keep(client.TreeCache(ctx, c.Path))

	case "lock":
		if !c.Try {
			return c.claimed(client.Lock(ctx, c.Path, options...))
		}
		held, err := client.TryLock(ctx, c.Path, options...)
		if held == nil {
			return nil, err
		}
		return c.claimed(held, err)
	case "request_lock":
		return c.keep(client.RequestLock(ctx, c.Path))
	case "read_lock":
		return c.claimed(client.ReadLock(ctx, c.Path, options...))
	case "write_lock":
		return c.claimed(client.WriteLock(ctx, c.Path, options...))
	case "campaign":
		return c.claimed(client.Latch(c.Path).Campaign(ctx, c.Name))
	case "semaphore":
		return c.keep(client.Semaphore(ctx, c.Path, c.Size, options...))
	case "multi_lock":
		return c.keep(client.MultiLock(ctx, c.Paths, options...))
	case "enter":
		return c.keep(client.DoubleBarrier(c.Path, c.Size).Enter(ctx, options...))
	case "take":
		item, err := client.Queue(c.Path).Take(ctx, options...)
		if _, err := c.keep(item, err); err != nil {
			return nil, err
		}
		return object{"data": string(item.Data), "returns": item.Returns}, nil
	case "pick":
		pick, err := c.service(client).Pick(ctx)
		if _, err := c.keep(pick, err); err != nil {
			return nil, err
		}
		return pick.ID, nil
	case "register":
		instance := latchd.Instance{ID: c.Name, Address: c.Address}
		if c.Check != "" {
			return c.keep(c.service(client).RegisterChecked(ctx, instance, checkOf(c.Check)))
		}
		return c.keep(c.service(client).Register(ctx, instance))
	case "join":
		return c.keep(client.Group(c.Path).Join(ctx, c.Name, data))
	case "keep_node":
		return c.keep(client.KeepNode(ctx, c.Path, data))

	case "inspect":
		state, err := client.Inspect(ctx, c.Path)
		return object{"holders": state.HolderCount, "waiters": state.WaiterCount}, err
	case "ask_to_release":
		return client.AskToRelease(ctx, c.Path)
	case "leader":
		leader, err := client.Latch(c.Path).Leader(ctx)
		return leaderID(leader), err
	case "lead_in_turns":
		return nil, c.leadTwice(ctx, client)
	case "barrier_set":
		return nil, client.Barrier(c.Path).Set(ctx)
	case "barrier_remove":
		return nil, client.Barrier(c.Path).Remove(ctx)
	case "barrier_wait":
		return nil, client.Barrier(c.Path).Wait(ctx)
	case "put":
		return nil, client.Queue(c.Path).Put(ctx, data, options...)
	case "pop":
		item, err := client.Queue(c.Path).Pop(ctx)
		if item == nil {
			return nil, err
		}
		return string(item.Data), nil
	case "counter_add":
		delta, err := c.Delta.Int64()
		if err != nil {
			return nil, err
		}
		return decimal(client.Counter(c.Path).Add(ctx, delta))
	case "counter_get":
		return decimal(client.Counter(c.Path).Get(ctx))
	case "reserve_ids":
		first, _, err := client.ReserveIDs(ctx, c.Path, c.Count)
		return decimal(first, err)
	case "members":
		members, err := client.Group(c.Path).Members(ctx)
		statuses := object{}
		for _, member := range members {
			statuses[member.ID] = string(member.Status)
		}
		return statuses, err
	case "instances":
		instances, err := c.service(client).Instances(ctx)
		byID := object{}
		for _, instance := range instances {
			byID[instance.ID] = object{"address": instance.Address, "draining": instance.Draining}
		}
		return byID, err
	case "reasons":
		instances, err := c.service(client).Instances(ctx)
		byID := object{}
		for _, instance := range instances {
			byID[instance.ID] = instance.Unhealthy
		}
		return byID, err
	case "undrain":
		return nil, c.service(client).Undrain(ctx, c.Name)
	case "drain":
		return nil, c.service(client).Drain(ctx, c.Name)

	case "watch":
		return c.subscribe(client.Watch(ctx, c.Path, options...), describeChanges)
	case "observe":
		return c.subscribe(client.Latch(c.Path).Observe(ctx), leaderID)
	case "watch_service":
		return c.subscribe(c.service(client).Watch(ctx), func(r latchd.Roster[latchd.Instance]) any {
			return slices.AppendSeq([]string{}, maps.Keys(r.All))
		})
	}
	return c.runOnConfig(ctx, client.Config(c.Name))
}

func (c command) claimed(held claim, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	made.Store(c.ID, held)
	go func() {
		select {
		case <-held.Asked():
			c.emit("event", "asked")
		case <-held.Context().Done():
		}
	}()
	context.AfterFunc(held.Context(), func() { c.emit("event", "lost") })
	return object{"token": fmt.Sprint(held.Fence().Token), "node": held.Node()}, nil
}

func (c command) transaction(client *latchd.Client) *latchd.Transaction {
	transaction := client.Transaction()
	if c.Fence != nil {
		transaction.CheckHeld(c.fence())
	}
	for _, step := range c.Steps {
		switch step.Op {
		case "create":
			transaction.Create(step.Path, []byte(step.Data))
		case "set":
			transaction.Set(step.Path, []byte(step.Data))
		case "delete":
			transaction.Delete(step.Path)
		case "check_version":
			transaction.CheckVersion(step.Path, *step.Version)
		}
	}
	return transaction
}

func (c command) pipeline(ctx context.Context, client *latchd.Client) []any {
	var sent []*latchd.Pending[latchd.Stat]
	for _, step := range c.Steps {
		if step.Op == "set" {
			sent = append(sent, client.SendSet(ctx, step.Path, []byte(step.Data)))
		} else {
			sent = append(sent, client.SendSetACL(ctx, step.Path, latchd.ReadOnlyACL()))
		}
	}
	reasons := make([]any, len(sent))
	for i, pending := range sent {
		if _, err := pending.Wait(); err != nil {
			reasons[i] = describe(err)["reason"]
		}
	}
	return reasons
}

func (c command) leadTwice(ctx context.Context, client *latchd.Client) error {
	hasLed := false
	for term, err := range client.LeadInTurns(ctx, c.Path, c.Name) {
		if err != nil || hasLed {
			return err
		}
		hasLed = true
		<-term.Context().Done()
	}
	return nil
}

// subscribe takes the first update at once, since that is what starts a subscription.
func (c command) subscribe[T any](updates iter.Seq2[T, error], describe func(T) any) (any, error) {
	pull, _ := iter.Pull2(updates)
	first, err, _ := pull()
	isFirst := true
	return c.keep(nextUpdate(func() (any, error) {
		if isFirst {
			isFirst = false
			return describe(first), nil
		}
		update, err, _ := pull()
		return describe(update), err
	}), err)
}

func describeChanges(changes latchd.Changes) any {
	events := []object{}
	for _, event := range changes.Events {
		events = append(events, object{"kind": event.Kind, "path": event.Path, "data": string(event.Data)})
	}
	return object{"reset": changes.Reset, "events": events}
}

func leaderID(leader *latchd.Claimant) any {
	if leader == nil {
		return nil
	}
	return leader.Label
}

func decimal(value int64, err error) (any, error) { return fmt.Sprint(value), err }
