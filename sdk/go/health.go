package latchd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	pb "latchd/latchdv1"
)

const (
	unchecked   = "its check has not passed yet"
	reportPause = 500 * time.Millisecond
	// Runs that ignore their context would pile up.
	maxRunsAtOnce = 8
)

// Check says whether an instance can take work. It runs beside the instance.
type Check struct {
	// The check fails if Run panics, times out, or returns an error, which operators see as the reason.
	// Its context ends at the timeout. If Run goes on regardless, up to 8 runs overlap, and then it has failed.
	Run func(ctx context.Context) error
	// From the start of one run to that of the next, which also waits for its end. 0 means 1 s.
	Interval time.Duration
	// A run that takes longer has failed. 0 means 1 s.
	Timeout time.Duration
	// So many failures in a row make the instance unhealthy. 0 means 3.
	Failures int
	// So many passes in a row make it healthy. 0 means 1.
	Passes int
}

// RegisterChecked is [Service.Register] for an instance that gets traffic only while it passes its check.
// It does not wait for the first pass.
func (s Service) RegisterChecked(
	ctx context.Context, instance Instance, check Check, options ...Option,
) (*Registration, error) {
	if check.Run == nil || min(check.Interval, check.Timeout) < 0 || min(check.Failures, check.Passes) < 0 {
		return nil, badArgument("a check needs Run, and none of its numbers may be negative")
	}
	check.Interval, check.Timeout = cmp.Or(check.Interval, time.Second), cmp.Or(check.Timeout, time.Second)
	check.Failures, check.Passes = cmp.Or(check.Failures, 3), cmp.Or(check.Passes, 1)
	instance.Unhealthy = unchecked
	r, err := s.Register(ctx, instance, options...)
	if err != nil {
		return nil, err
	}
	// Checks go on while a report waits, so that a new session registers the instance as it is by then.
	changed := make(chan struct{}, 1)
	s.client.engine.spawn(func() { r.reportHealth(changed) })
	s.client.engine.spawn(func() { r.follow(check, changed) })
	return r, nil
}

func (r *Registration) follow(check Check, changed chan<- struct{}) {
	e := r.service.client.engine
	var passes, failures int
	running := make(chan struct{}, maxRunsAtOnce)
	for isKnown, isHealthy := false, false; r.ctx.Err() == nil; {
		start := time.Now()
		reason := check.once(r.ctx, running)
		if reason == "" {
			passes, failures = passes+1, 0
		} else {
			passes, failures = 0, failures+1
		}
		isDecided := passes >= check.Passes || failures >= check.Failures
		if isDecided && r.ctx.Err() == nil && (!isKnown || isHealthy != (reason == "")) {
			isKnown, isHealthy = true, reason == ""
			if !isHealthy {
				e.log.add(slog.LevelWarn, "an instance is unhealthy", "reason", reason)
			}
			r.mutex.Lock()
			r.request.(*pb.RegisterRequest).Instance.Unhealthy = reason
			r.mutex.Unlock()
			select {
			case changed <- struct{}{}:
			default:
			}
		}
		e.pause(r.ctx, check.Interval-time.Since(start))
	}
}

// once gives the reason for a failure, or nothing.
func (c Check) once(ctx context.Context, running chan struct{}) string {
	select {
	case running <- struct{}{}:
	default:
		return "its earlier checks have not returned"
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	result := make(chan string, 1)
	go func() {
		defer func() { <-running }()
		defer func() {
			if why := recover(); why != nil {
				result <- fmt.Sprintf("its check panicked: %.1024v", why)
			}
		}()
		if err := c.Run(ctx); err != nil {
			result <- fmt.Sprintf("its check failed: %.1024v", err)
		} else {
			result <- ""
		}
	}()
	select {
	case reason := <-result:
		if ctx.Err() == nil {
			return strings.ToValidUTF8(reason, "\uFFFD")
		}
	case <-ctx.Done():
	}
	return "its check timed out after " + c.Timeout.String()
}

func (r *Registration) reportHealth(changed <-chan struct{}) {
	e := r.service.client.engine
	for {
		select {
		case <-changed:
		case <-r.ctx.Done():
			return
		}
		for err := r.sendHealth(); err != nil && r.ctx.Err() == nil; err = r.sendHealth() {
			// Between two sessions there is no instance.
			if !isTransient(err) && reasonOf(err) != ErrNoNode && reasonOf(err) != ErrClosed {
				e.log.add(slog.LevelWarn, "cannot report an instance's health yet", "error", err)
			}
			e.pause(r.ctx, reportPause)
		}
	}
}

// sendHealth queues its write under the mutex, so that it cannot pass a registration that has later news.
func (r *Registration) sendHealth() error {
	r.mutex.Lock()
	reason := r.request.(*pb.RegisterRequest).Instance.Unhealthy
	write := &pb.SetHealthRequest{Service: r.service.name, Id: r.id, Unhealthy: reason}
	pending := r.service.client.send(r.ctx, writeCall, write, nil, nothing)
	r.mutex.Unlock()
	_, err := pending.Wait()
	return err
}
