package main

import (
	"context"
	"net"
	"strconv"

	endpoint "github.com/envoyproxy/go-control-plane/envoy/config/endpoint/v3"
	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/grpc"
	_ "google.golang.org/grpc/xds"
)

// latchd is followed over xDS.
type latchd struct{ leader string }

func (l latchd) call(method string, request object) {
	send("POST", "http://"+l.leader+"/latchd.v1.Registry/"+method, request)
}

func (l latchd) register(instance *net.TCPAddr) {
	l.call("RegisterPersistent", object{"service": "api", "instance": object{"address": instance.String()}})
}

func (l latchd) setDraining(instance *net.TCPAddr, draining bool) {
	l.call("Drain", object{"service": "api", "id": instance.String(), "undo": !draining})
}

func (latchd) follow(server string, report func([]string)) {
	small := []grpc.DialOption{plain, grpc.WithReadBufferSize(4096), grpc.WithWriteBufferSize(4096)}
	channel := must(grpc.NewClient("passthrough:///"+server, small...))
	stub := discovery.NewAggregatedDiscoveryServiceClient(channel)
	stream := must(stub.StreamAggregatedResources(context.Background()))
	request := &discovery.DiscoveryRequest{
		TypeUrl:       "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment",
		ResourceNames: []string{"api"},
	}
	for {
		check(stream.Send(request))
		response := must(stream.Recv())
		var assignment endpoint.ClusterLoadAssignment
		check(response.Resources[0].UnmarshalTo(&assignment))
		var addresses []string
		for _, locality := range assignment.Endpoints {
			for _, each := range locality.LbEndpoints {
				socket := each.GetEndpoint().Address.GetSocketAddress()
				addresses = append(addresses, socket.Address+":"+strconv.Itoa(int(socket.GetPortValue())))
			}
		}
		report(addresses)
		request.VersionInfo, request.ResponseNonce = response.VersionInfo, response.Nonce
	}
}

// dial needs a bootstrap in the environment.
func (latchd) dial() *grpc.ClientConn {
	return must(grpc.NewClient("xds:///api", plain))
}
