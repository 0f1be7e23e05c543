package latchd

import (
	"cmp"
	"context"
	"log/slog"
	"time"
)

const (
	maxQueuedRecords = 64
	maxLogFlush      = 100 * time.Millisecond
)

// logQueue calls the user's log handler on a goroutine of its own, so that one which blocks delays no
// heartbeat. What does not fit in the queue is dropped.
type logQueue struct {
	records chan slog.Record
	closing chan struct{}
	closed  chan struct{}
}

func newLogQueue(logger *slog.Logger) *logQueue {
	q := &logQueue{make(chan slog.Record, maxQueuedRecords), make(chan struct{}), make(chan struct{})}
	handle := func(record slog.Record) {
		ctx, handler := context.Background(), cmp.Or(logger, slog.Default()).Handler()
		if handler.Enabled(ctx, record.Level) {
			_ = handler.Handle(ctx, record)
		}
	}
	go func() {
		defer close(q.closed)
		for {
			select {
			case record := <-q.records:
				handle(record)
			case <-q.closing:
				for range len(q.records) {
					handle(<-q.records)
				}
				return
			}
		}
	}()
	return q
}

func (q *logQueue) add(level slog.Level, message string, attributes ...any) {
	record := slog.NewRecord(time.Now(), level, message, 0)
	record.Add(attributes...)
	select {
	case q.records <- record:
	default:
	}
}

func (q *logQueue) close() {
	close(q.closing)
	select {
	case <-q.closed:
	case <-time.After(maxLogFlush):
	}
}
