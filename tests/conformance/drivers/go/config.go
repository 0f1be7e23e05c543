package main

import (
	"context"
	"fmt"
	"strings"

	"latchd"
)

func (c command) runOnConfig(ctx context.Context, config latchd.Config) (any, error) {
	switch c.Op {
	case "publish":
		return config.Publish(ctx, []byte(c.Data), c.options()...)
	case "rollback":
		return config.Rollback(ctx, c.Revision)
	case "start_gray":
		return nil, config.StartGray(ctx, []byte(c.Data), latchd.Audience{Percent: 100})
	case "history":
		revisions, err := config.History(ctx)
		var notes [][]string
		for _, revision := range revisions {
			notes = append(notes, []string{revision.Author, revision.Message})
		}
		return notes, err
	case "diff":
		return config.Diff(ctx)
	case "set_schema":
		return nil, config.SetSchema(ctx, latchd.Schema{Format: c.Format, JSONSchema: c.Data})
	case "schema":
		schema, err := config.Schema(ctx)
		if schema.Format == "" {
			return nil, err
		}
		return []string{schema.Format, schema.JSONSchema}, err
	case "subscribers":
		members, err := config.Subscribers(ctx)
		byID := object{}
		for _, member := range members {
			for _, subscriber := range member.Subscribers {
				byID[subscriber.ID] = []any{subscriber.Applied, subscriber.Rejection}
			}
		}
		return byID, err
	case "wait_applied":
		if c.Revision == 0 {
			return describeRollout(config.WaitGrayApplied(ctx, duration(*c.WaitMs)))
		}
		return describeRollout(config.WaitApplied(ctx, c.Revision, duration(*c.WaitMs)))
	case "subscribe":
		return c.subscribe(config.SubscriberID(c.SubscriberID).CacheFile(c.CacheFile).Subscribe(ctx), apply)
	}
	return nil, fmt.Errorf("there is no op %q", c.Op)
}

func describeRollout(rollout latchd.Rollout, err error) (any, error) {
	rest := []string{}
	for _, subscriber := range rollout.Subscribers {
		rest = append(rest, subscriber.ID)
	}
	return []any{rollout.Complete, rollout.Applied, rest}, err
}

func apply(update latchd.ConfigUpdate) any {
	if update.Current == nil {
		return nil
	}
	data := string(update.Current.Value)
	if strings.HasPrefix(data, "bad") {
		update.Reject(data)
	} else {
		update.Acknowledge()
	}
	result := object{"revision": update.Current.Revision, "data": data}
	if update.Stale {
		result["stale"] = true
	}
	return result
}
