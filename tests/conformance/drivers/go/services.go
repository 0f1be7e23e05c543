package main

import (
	"context"
	"errors"
	"os"
	"time"

	"latchd"
)

func (c command) service(client *latchd.Client) latchd.Service {
	service := client.Service(c.Service).Zone(c.Zone)
	if c.IncludeUnhealthy {
		return service.IncludeUnhealthy()
	}
	return service
}

func checkOf(file string) latchd.Check {
	run := func(context.Context) error {
		switch word, _ := os.ReadFile(file); string(word) {
		case "pass":
			return nil
		case "hang":
			select {}
		default:
			return errors.New(string(word))
		}
	}
	return latchd.Check{Run: run, Interval: 50 * time.Millisecond, Failures: 2, Passes: 2}
}
