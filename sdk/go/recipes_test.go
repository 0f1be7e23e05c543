package latchd

// These tests cover what the conformance suite cannot reach through its driver.

import (
	"context"
	"errors"
	"iter"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/peer"
)

// pull returns a function that takes the next update.
func pull[T any](t *testing.T, updates iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(updates)
	t.Cleanup(stop)
	return func() T {
		update, err, _ := next()
		return must(update, err)
	}
}

func TestAnOptionThatDoesNotApplyIsRefused(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	checkError(t, errorOf(client.Get(ctx, "/", Fenced(Fence{"/a", 1}))), ErrBadArgument)
	checkError(t, errorOf(client.Mutex(ctx, "/options", Owner("me"))), ErrBadArgument)
	checkError(t, errorOf(client.Transaction().Delete("/a", Ephemeral()).Commit(ctx)), ErrBadArgument)
	checkError(t, errorOf(client.Get(ctx, "/\xff")), ErrBadArgument)
}

func TestNodesKeepNullApartFromEmptyAndListInPages(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	must(client.Create(ctx, "/nodes/null", nil, Parents(), Guarded()))
	must(client.Create(ctx, "/nodes/empty", []byte{}, Container()))
	must(client.Create(ctx, "/nodes/empty/ttl", nil, TTL(time.Hour)))
	check(t, must(client.Get(ctx, "/nodes/null", Local())).Data, nil)
	check(t, must(client.Get(ctx, "/nodes/empty")).Data, []byte{})
	names := must(client.Children(ctx, "/nodes", Recursive(), Limit(1)))
	check(t, names, []string{"empty", "empty/ttl", "null"})
	ok(client.DeleteInParts(ctx, "/nodes"))
	check(t, must(client.Exists(ctx, "/nodes")), nil)
}

func TestTheDefaultACLAppliesUnlessAnOptionReplacesIt(t *testing.T) {
	acl := append(ReadOnlyACL(), DigestEntry("ada", "pw", PermAll))
	ctx, client := t.Context(), connect(t, WithDigest("ada", "pw"), WithDefaultACL(acl))
	must(client.Transaction().Create("/acl", nil).Create("/acl/open", nil, WithACL(OpenACL())).Commit(ctx))
	held := must(client.Lock(ctx, "/acl/lock", Delay(time.Second)))
	for path, want := range map[string]ACL{"/acl": acl, "/acl/open": OpenACL(), held.Node(): acl} {
		got, _, err := client.GetACL(ctx, path)
		check(t, must(got, err), want)
	}
	stranger := connect(t)
	checkError(t, errorOf(stranger.Set(ctx, "/acl", nil)), ErrNoAuth)
	must(client.SetACL(ctx, "/acl", OpenACL(), Version(0)))
	must(stranger.Set(ctx, "/acl", nil))
}

func TestOneShotWatchesAndBarriersMissNoChange(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	node := must(client.WatchOnce(ctx, "/once"))
	check(t, node.Node, nil)
	barrier := client.Barrier("/once")
	ok(barrier.Set(ctx))
	check(t, must(node.Changed(ctx)).Kind, Created)
	waiting := must(barrier.Arrive(ctx))
	ok(barrier.Remove(ctx))
	ok(barrier.Set(ctx))
	ok(waiting.Passed(ctx))
	children := must(client.WatchChildrenOnce(ctx, "/once"))
	must(client.Create(ctx, "/once/a", nil))
	check(t, must(children.Changed(ctx)).Kind, ChildrenChanged)
}

func kinds(events []Event) []string {
	return each(events, func(event Event) string { return string(event.Kind) + " " + event.Path })
}

func TestATreeCacheGivesItsStateAndThenEachChange(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	must(client.Create(ctx, "/cache/a/b", nil, Parents()))
	cache := must(client.TreeCache(ctx, "/cache/a"))
	next := pull(t, cache.Updates(ctx))
	check(t, kinds(next()), []string{"CREATED /cache/a", "CREATED /cache/a/b"})
	must(client.Transaction().Delete("/cache/a/b").Create("/cache/a/c", nil).Commit(ctx))
	check(t, kinds(next()), []string{"DELETED /cache/a/b", "CREATED /cache/a/c"})
	check(t, cache.Children("/cache/a"), []string{"c"})
	cache.Close()
	checkError(t, cache.Err(), ErrClosed)
}

func TestATreeCacheGivesTheDifferencesAfterAGap(t *testing.T) {
	created := func(path string, mzxid uint64) Event {
		return Event{Created, path, Node{Stat: Stat{Mzxid: mzxid}}}
	}
	cache := newTreeCache()
	before := []Event{
		created("/a", 1), created("/a/gone", 2), created("/a/gone/too", 3), created("/a/set", 4),
	}
	cache.apply(Changes{Reset: true, Events: before})
	differences := cache.differences([]Event{created("/a", 1), created("/a/new", 6), created("/a/set", 5)})
	want := []string{"DELETED /a/gone/too", "DELETED /a/gone", "CREATED /a/new", "CHANGED /a/set"}
	check(t, kinds(differences), want)
}

func TestARosterTellsOfJoinsChangesAndDepartures(t *testing.T) {
	ctx, group := t.Context(), connect(t).Group("/roster")
	next := pull(t, group.Watch(ctx))
	counts := func(r Roster[GroupMember]) [4]int {
		return [4]int{len(r.All), len(r.Joined), len(r.Changed), len(r.Gone)}
	}
	check(t, counts(next()), [4]int{})
	member := must(group.Join(ctx, "a", nil))
	check(t, counts(next()), [4]int{1, 1, 0, 0})
	ok(member.Update(ctx, []byte("busy")))
	check(t, counts(next()), [4]int{1, 0, 1, 0})
	ok(member.Release(ctx))
	check(t, counts(next()), [4]int{0, 0, 0, 1})
	checkError(t, member.Update(ctx, nil), ErrReleased)
}

func TestAGrayReleaseReachesOnlyItsAudience(t *testing.T) {
	ctx, config := t.Context(), connect(t).Config("gray")
	must(config.Publish(ctx, []byte("old"), IfRevision(0)))
	next := pull(t, config.SubscriberID("canary").Label("zone", "a").Subscribe(ctx))
	next()
	audience := Audience{map[string]string{"zone": "a"}, 100}
	ok(config.StartGray(ctx, []byte("new"), audience))
	check(t, string(next().Current.Value), "new")
	check(t, string(pull(t, config.Subscribe(ctx))().Current.Value), "old")
	check(t, must(config.Gray(ctx)).Audience, audience)
	isGray := map[bool]int{}
	for _, member := range must(config.Subscribers(ctx)) {
		for _, subscriber := range must(member.Subscribers, member.Err) {
			isGray[subscriber.Gray]++
		}
	}
	check(t, isGray, map[bool]int{false: 1, true: 1})
	check(t, must(config.PromoteGray(ctx)), 2)
	check(t, string(must(config.Get(ctx, AtRevision(1))).Value), "old")
}

func TestAnItemThatWasReleasedCannotBeAcknowledged(t *testing.T) {
	ctx, queue := t.Context(), connect(t).Queue("/acknowledge")
	ok(queue.Put(ctx, nil))
	ok(queue.Put(ctx, nil, Delay(time.Hour)))
	checkError(t, queue.Put(ctx, nil, Bound(2)), ErrQueueFull)
	item := must(queue.Take(ctx))
	ok(item.Release(ctx))
	checkError(t, item.Acknowledge(ctx), ErrReleased)
	item = must(queue.Take(ctx))
	ok(item.Acknowledge(ctx))
	ok(item.Release(ctx))
	check(t, must(queue.Counts(ctx)), ItemCounts{Delayed: 1})
}

func TestLeadingInTurnsEndsWithItsContextWhateverTheCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	var last error
	for term, err := range connect(t).LeadInTurns(ctx, "/turns", "a") {
		if last = err; err == nil {
			cancel(newError(ErrLost, Rejected, "another hold was lost"))
			<-term.Context().Done()
		}
	}
	checkError(t, last, context.Canceled)
}

func TestACheckThatPanicsOrGivesBadTextHasFailed(t *testing.T) {
	for reason, run := range map[string]func(context.Context) error{
		"its check panicked: boom":   func(context.Context) error { panic("boom") },
		"its check failed: a\uFFFDb": func(context.Context) error { return errors.New("a\xffb") },
	} {
		check := Check{Run: run, Timeout: time.Minute}
		if got := check.once(t.Context(), make(chan struct{}, 1)); got != reason {
			t.Errorf("the reason is %q, and not %q", got, reason)
		}
	}
}

func TestAChannelFollowsTheInstancesThatDoNotDrain(t *testing.T) {
	ctx, service := t.Context(), connect(t).Service("channel")
	start := func() *Registration {
		listener, server := must(net.Listen("tcp", "127.0.0.1:0")), grpc.NewServer()
		healthpb.RegisterHealthServer(server, health.NewServer())
		go server.Serve(listener)
		t.Cleanup(server.Stop)
		return must(service.Register(ctx, Instance{Address: listener.Addr().String()}))
	}
	channel := must(service.Channel())
	defer channel.Close()
	answerer := func() string {
		var from peer.Peer
		must(healthpb.NewHealthClient(channel).Check(ctx, &healthpb.HealthCheckRequest{}, grpc.Peer(&from)))
		return from.Addr.String()
	}
	early := make(chan string)
	go func() { early <- answerer() }()
	first := start()
	check(t, <-early, first.ID())
	second := start()
	ok(first.Drain(ctx))
	eventually(t, "only the second answered", func() bool {
		for range 10 {
			if answerer() != second.ID() {
				return false
			}
		}
		return true
	})
}

func TestAllCallersGetTheResultOfAOneShotWait(t *testing.T) {
	ctx, client := t.Context(), connect(t)
	barrier := client.Barrier("/shared")
	ok(barrier.Set(ctx))
	waiting, node := must(barrier.Arrive(ctx)), must(client.WatchOnce(ctx, "/shared"))
	const callers = 4
	results := make(chan error, 2*callers)
	for range callers {
		go func() { results <- waiting.Passed(ctx) }()
		go func() { results <- errorOf(node.Changed(ctx)) }()
	}
	ok(barrier.Remove(ctx))
	for range cap(results) {
		check(t, <-results, nil)
	}
}
