package latchd

import (
	"context"
	"time"

	pb "latchd/latchdv1"
)

// Config is a named value with a history. Its writes take [Fenced], and those of a value [Message].
type Config struct {
	client       *Client
	name         string
	subscriberID string
	labels       map[string]string
	cacheFile    string
}

// Revision is one value of a config.
type Revision struct {
	// It counts from 1.
	Revision  int32
	Value     []byte
	Zxid      uint64
	Published time.Time
	// It is a gray release, and has the number that it will get if it is promoted.
	Gray bool
	// Whom the writer had logged in as, or else its IP address.
	Author  string
	Message string
}

// Schema says what a config's values must be.
type Schema struct {
	// It is "json", "yaml" or "toml".
	Format string
	// A JSON Schema, in JSON. With none, a value need only be well formed.
	JSONSchema string
}

// Audience says who gets a gray release: a percentage of the subscribers that have all these labels.
type Audience struct {
	Labels map[string]string
	// From 1 to 100. Raising it keeps all who had the value.
	Percent uint32
}

// GrayRelease is a config's next value, which only some subscribers get until it is promoted.
type GrayRelease struct {
	Revision
	Audience Audience
}

func toRevision(r *pb.Revision) Revision {
	return Revision{r.Revision, r.Value, r.Zxid, time.UnixMilli(r.PublishedMs), r.Gray, r.Author, r.Message}
}

// Config returns the config called name, which may contain "/".
func (c *Client) Config(name string) Config { return Config{client: c, name: name} }

// ConfigNames returns the names that have a value: under and those below it, or all if it is empty.
func (c *Client) ConfigNames(ctx context.Context, under string) ([]string, error) {
	return c.allPages(ctx, &pb.ListConfigsRequest{Under: under}, nil, (*pb.ListConfigsResponse).GetNames)
}

// Publish publishes a value, and returns its revision. It takes [IfRevision] and [WithACL].
func (c Config) Publish(ctx context.Context, value []byte, options ...Option) (int32, error) {
	request := &pb.PublishRequest{Name: c.name, Value: value}
	return c.client.write(ctx, request, options, (*pb.PublishResponse).GetRevision)
}

// Get reads the present value. It takes [AtRevision] and [Local].
func (c Config) Get(ctx context.Context, options ...Option) (Revision, error) {
	return c.client.read(ctx, &pb.GetConfigRequest{Name: c.name}, options, toRevision)
}

// History returns the revisions that are kept, oldest first, ending with the present one.
func (c Config) History(ctx context.Context) ([]Revision, error) {
	all, err := c.client.read(ctx, &pb.HistoryRequest{Name: c.name}, nil, (*pb.HistoryResponse).GetRevisions)
	return each(all, toRevision), err
}

// Rollback publishes an earlier revision's value again, and returns the new one. It takes [IfRevision].
func (c Config) Rollback(ctx context.Context, revision int32, options ...Option) (int32, error) {
	request := &pb.RollbackRequest{Name: c.name, Revision: revision}
	return c.client.write(ctx, request, options, (*pb.PublishResponse).GetRevision)
}

// Delete deletes the value, its history and its schema. Names below it stay. It takes [IfRevision].
func (c Config) Delete(ctx context.Context, options ...Option) error {
	return c.client.do(ctx, &pb.DeleteConfigRequest{Name: c.name}, options...)
}

// SubscriberID returns a copy that subscribes under this id, which decides its lot in a gray release.
// The default is a random one.
func (c Config) SubscriberID(id string) Config {
	c.subscriberID = id
	return c
}

// Label returns a copy that also subscribes with this label, by which a gray release can choose it.
func (c Config) Label(key, value string) Config {
	c.labels = withEntry(c.labels, key, value)
	return c
}

// CacheFile returns a copy that subscribes with this file, which keeps the last value that was not rejected.
// While no member can be reached, the first update comes from it and is stale. See [WithAllowOffline].
func (c Config) CacheFile(path string) Config {
	c.cacheFile = path
	return c
}

// Diff returns a unified diff of the present revision against the one before, which is empty if their values
// are equal. It takes [Since] and [UpTo].
func (c Config) Diff(ctx context.Context, options ...Option) (string, error) {
	return c.client.read(ctx, &pb.DiffRequest{Name: c.name}, options, (*pb.DiffResponse).GetDiff)
}

// SetSchema makes any later write of a value that does not fit fail with [ErrBadValue]. The zero Schema
// allows any value again. It takes [WithACL].
func (c Config) SetSchema(ctx context.Context, schema Schema, options ...Option) error {
	request := &pb.SetSchemaRequest{Name: c.name, Format: schema.Format, JsonSchema: schema.JSONSchema}
	return c.client.do(ctx, request, options...)
}

// Schema returns what the values must be, or the zero Schema if that is not declared.
func (c Config) Schema(ctx context.Context) (Schema, error) {
	return c.client.read(ctx, &pb.GetSchemaRequest{Name: c.name}, nil, func(s *pb.Schema) Schema {
		return Schema{s.Format, s.JsonSchema}
	})
}

// StartGray gives a value to some subscribers only. Call it again to change the value or who gets it.
// Any new revision ends the release.
func (c Config) StartGray(ctx context.Context, value []byte, audience Audience, options ...Option) error {
	to := &pb.Audience{Labels: audience.Labels, Percent: audience.Percent}
	return c.client.do(ctx, &pb.StartGrayRequest{Name: c.name, Value: value, Audience: to}, options...)
}

// Gray returns the gray release that is under way, or nil.
func (c Config) Gray(ctx context.Context) (*GrayRelease, error) {
	request := &pb.HistoryRequest{Name: c.name}
	return c.client.read(ctx, request, nil, func(r *pb.HistoryResponse) *GrayRelease {
		return optional(r.Gray, func(gray *pb.Revision) GrayRelease {
			return GrayRelease{toRevision(gray), Audience{r.Audience.GetLabels(), r.Audience.GetPercent()}}
		})
	})
}

// PromoteGray publishes the gray value to all, and returns its revision.
func (c Config) PromoteGray(ctx context.Context, options ...Option) (int32, error) {
	request := &pb.PromoteGrayRequest{Name: c.name}
	return c.client.write(ctx, request, options, (*pb.PublishResponse).GetRevision)
}

// AbortGray sends those who have the gray value the published one again.
func (c Config) AbortGray(ctx context.Context, options ...Option) error {
	return c.client.do(ctx, &pb.AbortGrayRequest{Name: c.name}, options...)
}
