// Lock cycles through one Go client: `load LIBRARY`. sdk_race.py describes its input and output.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"latchd"
)

// A cycle acquires a lock, calls inside, and releases the lock.
type cycle func(inside func()) error

type session struct {
	lock  func(path string) cycle
	close func() error
}

var ctx = context.Background()

var libraries = map[string]func(host string) session{
	"latchd": func(host string) session {
		timeout := latchd.WithSessionTimeout(30 * time.Second)
		client := must(latchd.Connect(ctx, host, timeout, latchd.WithOnlyGivenServers(true)))
		lock := func(path string) cycle {
			return func(inside func()) error {
				held := must(client.Lock(ctx, path))
				inside()
				return held.Release(ctx)
			}
		}
		return session{lock, client.Close}
	},
	"go-zookeeper": func(host string) session {
		client, events, err := zk.Connect([]string{host}, 30*time.Second, zk.WithLogInfo(false))
		check(err)
		for (<-events).State != zk.StateHasSession {
		}
		lock := func(path string) cycle {
			mutex := zk.NewLock(client, path, zk.WorldACL(zk.PermAll))
			return func(inside func()) error {
				check(mutex.Lock())
				inside()
				return mutex.Unlock()
			}
		}
		return session{lock, func() error { client.Close(); return nil }}
	},
	"clientv3": func(host string) session {
		client := must(etcd.New(etcd.Config{Endpoints: []string{host}}))
		lease := must(concurrency.NewSession(client, concurrency.WithTTL(30)))
		lock := func(path string) cycle {
			mutex := concurrency.NewMutex(lease, path)
			return func(inside func()) error {
				check(mutex.Lock(ctx))
				inside()
				return mutex.Unlock(ctx)
			}
		}
		return session{lock, func() error { return errors.Join(lease.Close(), client.Close()) }}
	},
}

func measure(sessions []session, root string, tasks, locks int, warm, seconds float64) float64 {
	inside := make([]atomic.Bool, locks)
	start := time.Now().Add(time.Duration(warm * 1e9))
	end := start.Add(time.Duration(seconds * 1e9))
	var counted atomic.Int64
	var running sync.WaitGroup
	for number := range tasks {
		running.Go(func() {
			step := sessions[number%len(sessions)].lock(fmt.Sprint(root, "/", number%locks))
			mark, stay := &inside[number%locks], time.Millisecond
			hold := func() {
				if mark.Swap(true) {
					log.Fatal("two holders of one lock")
				}
				time.Sleep(stay)
				mark.Store(false)
			}
			for now := time.Now(); now.Before(end); stay = 0 {
				check(step(hold))
				if now = time.Now(); now.After(start) && now.Before(end) {
					counted.Add(1)
				}
			}
		})
	}
	running.Wait()
	return float64(counted.Load()) / seconds
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var hosts, root string
		var tasks, locks int
		var warm, seconds float64
		must(fmt.Sscan(lines.Text(), &hosts, &root, &tasks, &locks, &warm, &seconds))
		var sessions []session
		for host := range strings.SplitSeq(hosts, ",") {
			sessions = append(sessions, libraries[os.Args[1]](host))
		}
		rate := measure(sessions, root, tasks, locks, warm, seconds)
		for _, each := range sessions {
			check(each.close())
		}
		fmt.Println(rate)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
