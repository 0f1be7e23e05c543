package main

import (
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// consul is followed by blocking queries, in a mode that lets every server answer by itself.
type consul struct{ leader, mode string }

func (c consul) register(instance *net.TCPAddr) {
	c.setDraining(instance, false)
}

// setDraining writes to the catalog directly, which is quicker than an agent's maintenance mode.
func (c consul) setDraining(instance *net.TCPAddr, draining bool) {
	id := instance.String()
	status := map[bool]string{false: "passing", true: "critical"}[draining]
	send("PUT", "http://"+c.leader+"/v1/catalog/register", object{
		"Node":    "instances",
		"Address": "127.0.0.1",
		"Service": object{"ID": id, "Service": "api", "Port": instance.Port},
		"Check":   object{"CheckID": id, "Name": "drain", "ServiceID": id, "Status": status},
	})
}

func (c consul) follow(server string, report func([]string)) {
	client := http.Client{Transport: &http.Transport{DisableCompression: true}}
	url := "http://" + server + "/v1/health/service/api?passing&" + c.mode
	for index := "0"; ; {
		response := must(client.Get(url + "&index=" + index))
		body := must(io.ReadAll(response.Body))
		check(response.Body.Close())
		var entries []struct{ Service struct{ Port int } }
		if json.Unmarshal(body, &entries) != nil {
			log.Fatalf("%s: %s", response.Status, body)
		}
		var addresses []string
		for _, entry := range entries {
			addresses = append(addresses, "127.0.0.1:"+strconv.Itoa(entry.Service.Port))
		}
		report(addresses)
		index = response.Header.Get("X-Consul-Index")
	}
}

func (c consul) dial() *grpc.ClientConn {
	names := manual.NewBuilderWithScheme("consul")
	go c.follow(c.leader, func(addresses []string) {
		var state resolver.State
		for _, address := range addresses {
			state.Addresses = append(state.Addresses, resolver.Address{Addr: address})
		}
		names.UpdateState(state)
	})
	inTurn := grpc.WithDefaultServiceConfig(`{"loadBalancingConfig": [{"round_robin": {}}]}`)
	return must(grpc.NewClient("consul:///api", plain, grpc.WithResolvers(names), inTurn))
}
