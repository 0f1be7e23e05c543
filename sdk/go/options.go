package latchd

import (
	"math"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "latchd/latchdv1"
)

// Option changes one request. Each method names those that it takes. Another is never ignored: the call
// fails with [ErrBadArgument].
type Option struct {
	name string
	// The request's field, which has the same name and meaning in each request that has it.
	field protoreflect.Name
	set   func(request protoreflect.Message, field protoreflect.FieldDescriptor)
}

func option(name string, field protoreflect.Name, value any) Option {
	return Option{name, field, func(request protoreflect.Message, field protoreflect.FieldDescriptor) {
		request.Set(field, protoreflect.ValueOf(value))
	}}
}

// applyOptions also gives the client's default ACL to a request that may create a node, and has no other.
func (s *settings) applyOptions(request proto.Message, options []Option) *Error {
	message := request.ProtoReflect()
	fields := message.Descriptor().Fields()
	for _, option := range options {
		field := fields.ByName(option.field)
		if field == nil {
			return badArgument("%s does not take the option %s", methodName(request), option.name)
		}
		option.set(message, field)
	}
	if _, isSetACL := request.(*pb.SetAclRequest); len(s.acl) > 0 && !isSetACL {
		if field := fields.ByName("acl"); field != nil && !message.Has(field) {
			WithACL(s.acl).set(message, field)
		}
	}
	return nil
}

// Wait makes a request for a hold fail with [ErrNotAcquired] after this long. With 0 it only tries.
func Wait(limit time.Duration) Option {
	return option("Wait", "wait_ms", milliseconds(min(limit, maxWait)))
}

// It keeps sums of a wait and the clock from overflowing.
const maxWait = 100 * 365 * 24 * time.Hour

// Owner lets acquires with the same owner on one client re-enter a lock. Each needs its own release.
// With no owner, an acquire excludes all others, also those of the same goroutine.
func Owner(owner string) Option { return option("Owner", "owner", owner) }

// Label tells those who inspect a lock who this is.
func Label(label string) Option { return option("Label", "label", label) }

// Delay keeps a lock or a leadership unowned this long after its holder's session has expired, for a
// resource that cannot check a token. For [Queue.Put], it keeps the item from consumers this long.
func Delay(delay time.Duration) Option {
	set := func(request protoreflect.Message, field protoreflect.FieldDescriptor) {
		if ms := milliseconds(delay); field.Kind() == protoreflect.Uint64Kind {
			request.Set(field, protoreflect.ValueOfUint64(ms))
		} else {
			request.Set(field, protoreflect.ValueOfUint32(uint32(min(ms, math.MaxUint32))))
		}
	}
	return Option{"Delay", "delay_ms", set}
}

// Permits takes this many of a semaphore's permits, all at once or none.
func Permits(count uint32) Option { return option("Permits", "permits", count) }

// WithACL gives this ACL, in place of the client's default, to the nodes that a request creates.
func WithACL(acl ACL) Option {
	if len(acl) == 0 {
		acl = OpenACL()
	}
	return Option{"WithACL", "acl", func(request protoreflect.Message, field protoreflect.FieldDescriptor) {
		request.Clear(field)
		for _, entry := range acl.toWire() {
			request.Mutable(field).List().Append(protoreflect.ValueOfMessage(entry.ProtoReflect()))
		}
	}}
}

// Fenced lets a write through only while that lock or leadership is held. Else it fails with [ErrFenced].
func Fenced(fence Fence) Option { return option("Fenced", "fence", fence.toWire().ProtoReflect()) }

// Local reads what the member has without asking the leader, so it may miss others' latest writes.
func Local() Option { return option("Local", "consistency", pb.Consistency_LOCAL.Number()) }

// Version lets a write through only if the node has this version, or for [Client.SetACL] this Aversion.
func Version(version int32) Option { return option("Version", "version", version) }

// Ephemeral creates a node that goes when the session ends.
func Ephemeral() Option { return option("Ephemeral", "lifetime", pb.Lifetime_EPHEMERAL.Number()) }

// Container creates a node that goes soon after its last child does.
func Container() Option { return option("Container", "lifetime", pb.Lifetime_CONTAINER.Number()) }

// TTL creates a node that goes once it has no children and has not been changed for this long.
func TTL(ttl time.Duration) Option {
	return Option{"TTL", "ttl_ms", func(request protoreflect.Message, _ protoreflect.FieldDescriptor) {
		create := request.Interface().(*pb.CreateRequest)
		create.Lifetime, create.TtlMs = pb.Lifetime_TTL, milliseconds(ttl)
	}}
}

// Sequential appends ten digits to a new node's name, counted by the parent.
func Sequential() Option { return option("Sequential", "sequential", true) }

// Parents also creates a new node's missing parents.
func Parents() Option { return option("Parents", "parents", true) }

// Guarded creates a node whose deletion needs WRITE or DELETE on the node itself, as a recipe's does.
func Guarded() Option { return option("Guarded", "guarded", true) }

// Recursive deletes, lists or watches everything below the node too.
func Recursive() Option { return option("Recursive", "recursive", true) }

// Limit sets the most names in a page of [Client.List], up to 10,000.
func Limit(names uint32) Option { return option("Limit", "limit", names) }

// After lists from the [Listing.Next] of the page before.
func After(next string) Option { return option("After", "after", next) }

// AfterZxid starts a watch with the changes since this zxid, or with a reset if they are no longer kept.
func AfterZxid(zxid uint64) Option { return option("AfterZxid", "after_zxid", zxid) }

// ChangesOnly leaves the present state out of a watch: its first update has no events.
func ChangesOnly() Option { return option("ChangesOnly", "changes_only", true) }

// Priority sets an item's priority. Higher goes first, and the default is 0.
func Priority(priority uint32) Option { return option("Priority", "priority", priority) }

// Bound makes a put fail with [ErrQueueFull] if the queue has this many items. 0 means no bound.
func Bound(items uint32) Option { return option("Bound", "bound", items) }

// IfRevision changes a config only if this is its present revision. 0 means that it has no value yet.
func IfRevision(revision int32) Option { return option("IfRevision", "expected_revision", revision) }

// AtRevision reads an earlier revision of a config that its history still has.
func AtRevision(revision int32) Option { return option("AtRevision", "revision", revision) }

// Message says why a config changes, in up to 1 KiB. It is kept with the revision.
func Message(text string) Option { return option("Message", "message", text) }

// Since makes [Config.Diff] compare against this revision.
func Since(revision int32) Option { return option("Since", "from_revision", revision) }

// UpTo makes [Config.Diff] end at this revision. The number after the present one is the gray release.
func UpTo(revision int32) Option { return option("UpTo", "to_revision", revision) }
