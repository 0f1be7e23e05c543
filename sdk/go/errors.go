package latchd

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	pb "latchd/latchdv1"
)

// Error is a failure: its cause, what became of the request, and a message for people.
// It matches its Reason under [errors.Is].
type Error struct {
	Reason  Reason
	Outcome Outcome
	Message string
	causes  []error
}

func (e *Error) Error() string { return "latchd: " + e.Message }

// Unwrap returns the reason and, after a cancellation, the context's error and cause.
func (e *Error) Unwrap() []error { return append([]error{e.Reason}, e.causes...) }

// Outcome says what became of a request that failed.
type Outcome string

// The outcomes.
const (
	Rejected   Outcome = "REJECTED"    // Nothing changed, and the same request would fail again.
	NotApplied Outcome = "NOT_APPLIED" // Nothing changed. It is safe to send again.
	Unknown    Outcome = "UNKNOWN"     // It may have taken effect. Read before you write again.
)

// Reason is the cause of an [Error], as the gRPC contract spells it. A server may give others than these.
type Reason string

func (r Reason) Error() string { return "latchd: " + string(r) }

// Reasons that concern the request.
const (
	ErrNoNode         Reason = "NO_NODE"         // The node, or its parent, does not exist.
	ErrNodeExists     Reason = "NODE_EXISTS"     // The node exists already.
	ErrNotEmpty       Reason = "NOT_EMPTY"       // The node has children.
	ErrBadVersion     Reason = "BAD_VERSION"     // The version or revision is not the one expected.
	ErrBadPath        Reason = "BAD_PATH"        // The path or name is malformed.
	ErrBadArgument    Reason = "BAD_ARGUMENT"    // An argument, an option or a setting is malformed.
	ErrInvalidACL     Reason = "INVALID_ACL"     // The ACL is malformed, or needs a login.
	ErrNoAuth         Reason = "NO_AUTH"         // The node's ACL does not allow this.
	ErrNotAdmin       Reason = "NOT_ADMIN"       // This is an admin call.
	ErrTooLarge       Reason = "TOO_LARGE"       // A value, a request or a reply is over its limit.
	ErrLimit          Reason = "LIMIT"           // A count is at its limit.
	ErrFenced         Reason = "FENCED"          // The hold that guards this write has passed on.
	ErrNoRevision     Reason = "NO_REVISION"     // The history no longer has that revision.
	ErrNoGrayRelease  Reason = "NO_GRAY_RELEASE" // The config has no gray release under way.
	ErrBadValue       Reason = "BAD_VALUE"       // The value does not fit its config's schema.
	ErrSchemaRace     Reason = "SCHEMA_RACE"     // The config changed during validation: send it again.
	ErrNoInstance     Reason = "NO_INSTANCE"     // The service has no instance.
	ErrNotAcquired    Reason = "NOT_ACQUIRED"    // Another holds it, and the wait ran out.
	ErrWrongKind      Reason = "WRONG_KIND"      // The path is in use as another kind of lock.
	ErrWrongSize      Reason = "WRONG_SIZE"      // The semaphore or double barrier has another size.
	ErrUpgradeRefused Reason = "UPGRADE_REFUSED" // An owner that reads cannot also write.
	ErrQueueFull      Reason = "QUEUE_FULL"      // The queue is at the bound that the put named.
	ErrNotHolder      Reason = "NOT_HOLDER"      // The session has no such hold.

	// An ephemeral node cannot have children.
	ErrNoChildrenForEphemerals Reason = "NO_CHILDREN_FOR_EPHEMERALS"
)

// Reasons that concern the hold, the session or the cluster.
const (
	ErrLost           Reason = "LOST"            // Someone deleted or replaced the hold's node.
	ErrReleased       Reason = "RELEASED"        // The holder has released the hold.
	ErrSessionExpired Reason = "SESSION_EXPIRED" // The session ended. The client goes on with a new one.
	ErrNoSession      Reason = "NO_SESSION"      // This needs a session, and the client has none.
	ErrAuthFailed     Reason = "AUTH_FAILED"     // The server refused the login.
	ErrAuthRequired   Reason = "AUTH_REQUIRED"   // The server wants a login.
	ErrDiskFull       Reason = "DISK_FULL"       // The server's disk is full.
	ErrOvertaken      Reason = "OVERTAKEN"       // The connection broke, and later writes applied first.
	ErrNotReady       Reason = "NOT_READY"       // The member is starting, or catching up.
	ErrNoQuorum       Reason = "NO_QUORUM"       // The member cannot reach a majority.
	ErrOutcomeUnknown Reason = "OUTCOME_UNKNOWN" // The server cannot tell whether the write took effect.
	ErrSlowReader     Reason = "SLOW_READER"     // The consumer fell too far behind.
	ErrConnectionLost Reason = "CONNECTION_LOST" // The connection broke.
	ErrUnavailable    Reason = "UNAVAILABLE"     // No member served within the connect timeout.
	ErrCancelled      Reason = "CANCELLED"       // The context ended. The error also matches the context's.
	ErrClosed         Reason = "CLOSED"          // The client, the cache or the watch was closed.
	ErrBadReply       Reason = "BAD_REPLY"       // The server's reply could not be decoded.
)

func newError(reason Reason, outcome Outcome, format string, arguments ...any) *Error {
	return &Error{Reason: reason, Outcome: outcome, Message: fmt.Sprintf(format, arguments...)}
}

func badArgument(format string, arguments ...any) *Error {
	return newError(ErrBadArgument, Rejected, format, arguments...)
}

func connectionLost(format string, arguments ...any) *Error {
	return newError(ErrConnectionLost, Unknown, format, arguments...)
}

func clientClosed() *Error { return newError(ErrClosed, NotApplied, "the client is closed") }

// cancelled is the error of a call whose context has ended.
func cancelled(ctx context.Context) *Error {
	cause := context.Cause(ctx)
	return &Error{ErrCancelled, NotApplied, "cancelled: " + cause.Error(), []error{ctx.Err(), cause}}
}

func (e *Error) withOutcome(outcome Outcome) *Error {
	return &Error{e.Reason, outcome, e.Message, e.causes}
}

// orNil keeps a nil *Error from becoming an error that is not nil.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// reasonOf, unlike errors.Is, does not look into the cause of a cancelled context, which may be the loss
// of another hold.
func reasonOf(err error) Reason {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}

// isTransient reports whether asking again could help.
func isTransient(err error) bool {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.Reason == ErrClosed || e.Reason == ErrCancelled {
		return false
	}
	return e.Reason == ErrSessionExpired || e.Outcome != Rejected
}

func serverError(reason, outcome, message string) *Error {
	err := &Error{Reason: Reason(reason), Outcome: Outcome(outcome), Message: message}
	if err.Outcome != Rejected && err.Outcome != NotApplied {
		err.Outcome = Unknown
	}
	return err
}

func fromFailure(failure *pb.Failure) *Error {
	return serverError(failure.Reason, failure.Outcome.String(), failure.Message)
}

// fromStatus reads the error of a gRPC call. One without latchd's trailers comes from the transport.
func fromStatus(err error, trailers metadata.MD) *Error {
	message := status.Convert(err).Message()
	reason, outcome := trailers.Get("latchd-reason"), trailers.Get("latchd-outcome")
	if len(reason) == 0 || len(outcome) == 0 {
		return connectionLost("%s", message)
	}
	return serverError(reason[0], outcome[0], message)
}
