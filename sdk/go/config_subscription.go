package latchd

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "latchd/latchdv1"
)

// The most of a reason that the server keeps.
const maxReasonBytes = 1024

// ConfigUpdate is what a subscriber hears. Answer each one, in order and while the loop over them lasts.
type ConfigUpdate struct {
	// It is nil while the name has no value.
	Current *Revision
	// Revisions before this one may have been missed.
	Gap bool
	// It is from the cache file, since no member could be reached. The present value follows when one can.
	Stale bool

	// It is nil if there is nothing to answer for.
	subscriber *subscriber
	zxid       uint64
}

// Acknowledge says that the revision is applied. It returns at once, and the client sees to the delivery.
func (u ConfigUpdate) Acknowledge() { u.subscriber.answer(u.zxid, nil) }

// Reject says that the revision will not be applied, and why. The cache file gets its earlier value back.
func (u ConfigUpdate) Reject(reason string) {
	u.subscriber.answer(u.zxid, new(strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")))
}

type subscriber struct {
	client    *Client
	name, key string
	// It is nil if there is none.
	file *cacheFile

	mutex      sync.Mutex
	lastAnswer *pb.AcknowledgeConfigRequest
	// With a file: the latest revision that was heard, and what the file had before it.
	latest, beforeLatest *pb.Revision
}

// Subscribe gives the present value, and then each change.
func (c Config) Subscribe(ctx context.Context) iter.Seq2[ConfigUpdate, error] {
	id := cmp.Or(c.subscriberID, rand.Text())
	return func(yield func(ConfigUpdate, error) bool) {
		s := &subscriber{client: c.client, name: c.name, key: rand.Text()}
		request := &pb.SubscribeRequest{Name: c.name, Id: id, Labels: c.labels, Key: s.key}
		if err := s.follow(ctx, request, c.cacheFile, yield); err != nil {
			yield(ConfigUpdate{}, err)
		}
	}
}

// follow returns nil when the loop is left.
func (s *subscriber) follow(
	ctx context.Context, request *pb.SubscribeRequest, path string, yield func(ConfigUpdate, error) bool,
) (err error) {
	if path != "" {
		if s.file, err = openCacheFile(path, s.name, s.client.engine); err != nil {
			return err
		}
	}
	feed, err := s.client.engine.subscribe(ctx, request, nil)
	if err != nil {
		return err
	}
	defer feed.close()
	for update, err := s.first(ctx, feed); ; update, err = s.next(ctx, feed) {
		if err != nil || !yield(update, nil) {
			return err
		}
	}
}

// first gives the cache file's value if no member has one in time.
func (s *subscriber) first(ctx context.Context, feed *feed) (ConfigUpdate, error) {
	if s.file == nil || s.file.kept == nil {
		return s.next(ctx, feed)
	}
	patience := s.client.engine.connectTimeout
	if s.client.Server() == "" {
		patience = 0
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	update, err := s.next(waiting, feed)
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return ConfigUpdate{Current: optional(s.file.kept, toRevision), Stale: true}, nil
	}
	return update, err
}

func (s *subscriber) next(ctx context.Context, feed *feed) (ConfigUpdate, error) {
	for {
		response, err := feed.next[pb.SubscribeResponse](ctx)
		if err != nil {
			return ConfigUpdate{}, err
		}
		if update, isUpdate := s.hear(response); isUpdate {
			return update, nil
		}
	}
}

func (s *subscriber) hear(response *pb.SubscribeResponse) (ConfigUpdate, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if response.AcknowledgeAgain {
		s.sendLastAnswer()
		return ConfigUpdate{}, false
	}
	if s.file != nil {
		s.latest, s.beforeLatest = proto.CloneOf(response.Current), s.file.kept
		s.file.keep(s.latest)
	}
	update := ConfigUpdate{Current: optional(response.Current, toRevision), Gap: response.Gap}
	if response.Current != nil {
		update.subscriber, update.zxid = s, response.Current.Zxid
	}
	return update, true
}

func (s *subscriber) answer(zxid uint64, rejection *string) {
	if s == nil {
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// It may have been kept before a restart, or before this answer.
	if rejection != nil && s.beforeLatest.GetZxid() == zxid {
		s.beforeLatest = nil
	}
	if s.latest.GetZxid() == zxid {
		if rejection == nil {
			s.file.keep(s.latest)
		} else {
			s.file.keep(s.beforeLatest)
		}
	}
	s.lastAnswer = &pb.AcknowledgeConfigRequest{Name: s.name, Key: s.key, Zxid: zxid, Rejection: rejection}
	s.sendLastAnswer()
}

// If the answer gets lost, the subscription is resumed too, and the server then asks for it again.
func (s *subscriber) sendLastAnswer() {
	if s.lastAnswer != nil {
		s.client.send(context.Background(), readCall, s.lastAnswer, nil, nothing)
	}
}
