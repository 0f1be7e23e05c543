package latchd

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// message is a pointer to the generated message M.
type message[M any] interface {
	*M
	proto.Message
}

// methodNames has each method, such as "Tree/Get", by its request. No two methods share one.
var methodNames = sync.OnceValue(func() map[protoreflect.FullName]string {
	names := map[protoreflect.FullName]string{}
	protoregistry.GlobalFiles.RangeFilesByPackage("latchd.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				method := service.Methods().Get(j)
				names[method.Input().FullName()] = fmt.Sprint(service.Name(), "/", method.Name())
			}
		}
		return true
	})
	return names
})

func methodName(request proto.Message) string { return methodNames()[proto.MessageName(request)] }

// prepare encodes a request with its options, unless the context has ended.
func (e *engine) prepare(ctx context.Context, c *call, request proto.Message, options []Option) *Error {
	if ctx.Err() != nil {
		return cancelled(ctx)
	}
	if err := e.applyOptions(request, options); err != nil {
		return err
	}
	return c.encode(request)
}

func (c *call) encode(request proto.Message) *Error {
	encoded, err := proto.Marshal(request)
	if err != nil {
		return badArgument("the request cannot be encoded: %v", err)
	}
	c.method, c.request = methodName(request), encoded
	return nil
}

func decode[M any, P message[M]](encoded []byte) (P, error) {
	response := P(new(M))
	if err := proto.Unmarshal(encoded, response); err != nil {
		return nil, newError(ErrBadReply, Unknown, "the server's reply is malformed: %v", err)
	}
	return response, nil
}

// milliseconds rounds up, since a wait of 0 would mean "only try".
func milliseconds(d time.Duration) uint64 {
	return (uint64(max(d, 0)) + uint64(time.Millisecond) - 1) / uint64(time.Millisecond)
}

func fromMilliseconds(ms uint32) time.Duration { return time.Duration(ms) * time.Millisecond }
