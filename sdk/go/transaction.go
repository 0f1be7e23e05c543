package latchd

import (
	"context"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// Transaction is several writes that apply together or not at all. Each method adds a step, with the
// options of the client's method of that name. One goroutine puts it together.
type Transaction struct {
	client  *Client
	request *pb.TransactRequest
	// The first step's that was malformed.
	err *Error
}

// Committed is the result of a transaction.
type Committed struct {
	// One for each step but CheckHeld. That of a delete or a check is empty.
	Results []Written
	Zxid    uint64
}

// Transaction starts an empty transaction.
func (c *Client) Transaction() *Transaction {
	return &Transaction{client: c, request: &pb.TransactRequest{}}
}

func (t *Transaction) add(step *pb.Operation, request proto.Message, options []Option) *Transaction {
	t.request.Operations = append(t.request.Operations, step)
	if t.err == nil {
		t.err = t.client.engine.applyOptions(request, options)
	}
	return t
}

// Create adds the creation of a node.
func (t *Transaction) Create(path string, data []byte, options ...Option) *Transaction {
	request := &pb.CreateRequest{Path: path, Data: data}
	return t.add(&pb.Operation{Operation: &pb.Operation_Create{Create: request}}, request, options)
}

// Set adds the replacement of a node's data.
func (t *Transaction) Set(path string, data []byte, options ...Option) *Transaction {
	request := &pb.SetRequest{Path: path, Data: data}
	return t.add(&pb.Operation{Operation: &pb.Operation_Set{Set: request}}, request, options)
}

// Delete adds the deletion of a node.
func (t *Transaction) Delete(path string, options ...Option) *Transaction {
	request := &pb.DeleteRequest{Path: path}
	return t.add(&pb.Operation{Operation: &pb.Operation_Delete{Delete: request}}, request, options)
}

// SetACL adds the replacement of a node's ACL.
func (t *Transaction) SetACL(path string, acl ACL, options ...Option) *Transaction {
	request := &pb.SetAclRequest{Path: path, Acl: acl.toWire()}
	return t.add(&pb.Operation{Operation: &pb.Operation_SetAcl{SetAcl: request}}, request, options)
}

// CheckExists fails the transaction unless the node exists.
func (t *Transaction) CheckExists(path string) *Transaction { return t.check(&pb.Check{Path: path}) }

// CheckVersion fails the transaction unless the node has this version.
func (t *Transaction) CheckVersion(path string, version int32) *Transaction {
	return t.check(&pb.Check{Path: path, Version: &version})
}

func (t *Transaction) check(check *pb.Check) *Transaction {
	return t.add(&pb.Operation{Operation: &pb.Operation_Check{Check: check}}, check, nil)
}

// CheckAbsent fails the transaction if the node exists.
func (t *Transaction) CheckAbsent(path string) *Transaction {
	check := &pb.CheckAbsent{Path: path}
	return t.add(&pb.Operation{Operation: &pb.Operation_CheckAbsent{CheckAbsent: check}}, check, nil)
}

// CheckHeld fails the transaction unless that lock or leadership is still held.
func (t *Transaction) CheckHeld(fence Fence) *Transaction {
	t.request.Fences = append(t.request.Fences, fence.toWire())
	return t
}

// Commit applies the steps. It reads their data, which must not change before then.
func (t *Transaction) Commit(ctx context.Context) (Committed, error) { return t.Send(ctx).Wait() }

// Send is [Transaction.Commit] without the wait.
func (t *Transaction) Send(ctx context.Context) *Pending[Committed] {
	if t.err != nil {
		refused := newUnary(writeCall)
		refused.fail(t.err)
		return &Pending[Committed]{engine: t.client.engine, ctx: ctx, unary: refused}
	}
	return t.client.send(ctx, writeCall, t.request, nil, func(r *pb.TransactResponse) Committed {
		toWritten := func(step *pb.OperationResult) Written { return Written{step.Path, toStat(step.Stat)} }
		return Committed{each(r.Results, toWritten), r.Zxid}
	})
}
