// A stock gRPC client. For each line "TARGET COUNT" it makes so many calls, and prints who answered each.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	_ "google.golang.org/grpc/xds"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

func call(channel *grpc.ClientConn) string {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var name wrapperspb.StringValue
	if err := channel.Invoke(ctx, "/test.Backend/Name", &emptypb.Empty{}, &name); err != nil {
		return strings.ToUpper(status.Code(err).String())
	}
	return name.Value
}

func main() {
	channels := map[string]*grpc.ClientConn{}
	for {
		var target string
		var count int
		if _, err := fmt.Scan(&target, &count); err != nil {
			return
		}
		if channels[target] == nil {
			channel, err := grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()))
			if err != nil {
				log.Fatal(err)
			}
			channels[target] = channel
		}
		answers := make([]string, count)
		for i := range answers {
			answers[i] = call(channels[target])
		}
		fmt.Println(strings.Join(answers, " "))
	}
}
