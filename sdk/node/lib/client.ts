import { Barrier, DoubleBarrier } from "./barrier.ts";
import { Config } from "./config.ts";
import type { Connection } from "./connection.ts";
import { Counter, type IdBlock } from "./counter.ts";
import { query } from "./executor.ts";
import { Group } from "./group.ts";
import { Latch, type Leadership } from "./latch.ts";
import { LockGuard, MultiLockGuard, WriteLockGuard } from "./lock.ts";
import type { LockOptions, LockState, MutexOptions, SemaphoreOptions } from "./lock.ts";
import { type AclOptions, type CallOptions, merged } from "./options.ts";
import { Queue } from "./queue.ts";
import { Service, type ServiceOptions } from "./service.ts";
import type { Ticket } from "./ticket.ts";
import { Tree } from "./tree.ts";

type Try<Options> = Omit<Options, "wait">;

/**
 * A connection to a cluster, with one session at a time. It moves to another member when its own fails,
 * and opens a new session when the old one expires. Calls are sent at once, and apply in the order made.
 */
export class Client extends Tree implements AsyncDisposable {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    super(connection);
    this.#connection = connection;
  }

  /** The id of the session, as in a stat's `ephemeralOwner`. Undefined between sessions. */
  get sessionId(): bigint | undefined {
    return query(this.#connection.handle, "client.sessionId");
  }

  /** The timeout that the server granted, in milliseconds. Undefined between sessions. */
  get sessionTimeout(): number | undefined {
    return query(this.#connection.handle, "client.sessionTimeout");
  }

  /** How many milliseconds the session is sure to last if no further heartbeat is answered. */
  get validFor(): number {
    return query(this.#connection.handle, "client.validFor");
  }

  /** The member that the client is connected to, if any. */
  get server(): string | undefined {
    return query(this.#connection.handle, "client.server");
  }

  /** Ends the session. Its holds are lost, and its ephemeral nodes go at once. */
  close(options?: CallOptions): Promise<void> {
    return this.#connection.close(options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Waits for the fair lock at `path`. */
  lock(path: string, options?: LockOptions): Promise<LockGuard> {
    return this.#connection.hold(LockGuard, "locks.plain", { path }, options);
  }

  /** Takes the lock if it is free, and otherwise gives undefined. */
  tryLock(path: string, options?: Try<LockOptions>): Promise<LockGuard | undefined> {
    return this.#connection.tryHold(LockGuard, "locks.plain", { path }, options);
  }

  /** Waits for the shared side of the read-write lock at `path`. */
  readLock(path: string, options?: LockOptions): Promise<LockGuard> {
    return this.#connection.hold(LockGuard, "locks.read", { path }, options);
  }

  /** Takes the read lock if that needs no wait, and otherwise gives undefined. */
  tryReadLock(path: string, options?: Try<LockOptions>): Promise<LockGuard | undefined> {
    return this.#connection.tryHold(LockGuard, "locks.read", { path }, options);
  }

  /** Waits for the exclusive side of the read-write lock at `path`. An owner that only reads is refused. */
  writeLock(path: string, options?: LockOptions): Promise<WriteLockGuard> {
    return this.#connection.hold(WriteLockGuard, "locks.write", { path }, options);
  }

  /** Takes the write lock if it is free, and otherwise gives undefined. */
  tryWriteLock(path: string, options?: Try<LockOptions>): Promise<WriteLockGuard | undefined> {
    return this.#connection.tryHold(WriteLockGuard, "locks.write", { path }, options);
  }

  /** Waits for permits of the fair semaphore at `path`, which has `size` of them. */
  semaphore(path: string, size: number, options?: SemaphoreOptions): Promise<LockGuard> {
    return this.#connection.hold(LockGuard, "locks.semaphore", { path, size }, options);
  }

  /** Takes the permits if they are free, and otherwise gives undefined. */
  trySemaphore(path: string, size: number, options?: Try<SemaphoreOptions>): Promise<LockGuard | undefined> {
    return this.#connection.tryHold(LockGuard, "locks.semaphore", { path, size }, options);
  }

  /** Waits for a lock that nobody can re-enter: a semaphore of one. */
  mutex(path: string, options?: MutexOptions): Promise<LockGuard> {
    return this.#connection.hold(LockGuard, "locks.mutex", { path }, options);
  }

  /** Takes the mutex if it is free, and otherwise gives undefined. */
  tryMutex(path: string, options?: Try<MutexOptions>): Promise<LockGuard | undefined> {
    return this.#connection.tryHold(LockGuard, "locks.mutex", { path }, options);
  }

  /** Waits for the locks at these paths, all or none. Callers cannot deadlock, whatever their order. */
  multiLock(paths: readonly string[], options?: LockOptions): Promise<MultiLockGuard> {
    return this.#connection.hold(MultiLockGuard, "locks.multi", { paths }, options);
  }

  /** Takes the locks if all are free, and otherwise gives undefined. */
  tryMultiLock(paths: readonly string[], options?: Try<LockOptions>): Promise<MultiLockGuard | undefined> {
    return this.#connection.tryHold(MultiLockGuard, "locks.multi", { paths }, options);
  }

  /** As `lock`, but resolves as soon as the request has its place. */
  requestLock(path: string, options?: LockOptions): Promise<Ticket<LockGuard>> {
    return this.#connection.ticket(LockGuard, "locks.plain", { path }, options);
  }

  /** As `readLock`, but resolves as soon as the request has its place. */
  requestReadLock(path: string, options?: LockOptions): Promise<Ticket<LockGuard>> {
    return this.#connection.ticket(LockGuard, "locks.read", { path }, options);
  }

  /** As `writeLock`, but resolves as soon as the request has its place. */
  requestWriteLock(path: string, options?: LockOptions): Promise<Ticket<WriteLockGuard>> {
    return this.#connection.ticket(WriteLockGuard, "locks.write", { path }, options);
  }

  /** As `semaphore`, but resolves as soon as the request has its place. */
  requestSemaphore(path: string, size: number, options?: SemaphoreOptions): Promise<Ticket<LockGuard>> {
    return this.#connection.ticket(LockGuard, "locks.semaphore", { path, size }, options);
  }

  /** As `mutex`, but resolves as soon as the request has its place. */
  requestMutex(path: string, options?: MutexOptions): Promise<Ticket<LockGuard>> {
    return this.#connection.ticket(LockGuard, "locks.mutex", { path }, options);
  }

  /** As `multiLock`, but resolves as soon as the request has its place. */
  requestMultiLock(paths: readonly string[], options?: LockOptions): Promise<Ticket<MultiLockGuard>> {
    return this.#connection.ticket(MultiLockGuard, "locks.multi", { paths }, options);
  }

  /** The locks and latches in use at or below `under`, each with its first ten holders and waiters. */
  locks(under: string = "/", options?: CallOptions): Promise<LockState[]> {
    return this.#connection.call("locks.list", { path: under }, options);
  }

  /** The holders and the waiters of any kind of lock, or of a latch. */
  inspectLock(path: string, options?: CallOptions): Promise<LockState> {
    return this.#connection.call("locks.inspect", { path }, options);
  }

  /** Asks the holders to let go, which they hear by `asked()`, and gives their claims' nodes. */
  askToRelease(path: string, options?: CallOptions): Promise<string[]> {
    return this.#connection.call("locks.askToRelease", { path }, options);
  }

  /** Takes the holders' claims away, though they may still be at work. It is an admin call. */
  forceRelease(path: string, options?: CallOptions): Promise<string[]> {
    return this.#connection.call("locks.forceRelease", { path }, options);
  }

  /** The election at `path`. */
  latch(path: string, options?: AclOptions): Latch {
    return new Latch(this.#connection, merged({ path }, options));
  }

  /**
   * Stands as `id`, runs `term` whenever it leads, and then stands again at the back, until a term gives
   * something other than undefined, or throws. A term must stop when its leadership's signal aborts:
   * what it then gives or throws is ignored. The signal in `options` stops the wait for a term.
   */
  async leadInTurns<T>(
    path: string,
    id: string,
    term: (leadership: Leadership) => T | undefined | PromiseLike<T | undefined>,
    options?: CallOptions,
  ): Promise<T> {
    for (;;) {
      const leadership = await this.#connection.hold(LockGuard, "locks.nextTurn", { path, id }, options);
      const [ended] = await Promise.allSettled([Promise.try(term, leadership)]);
      const wasLost = leadership.state === "lost";
      // A release can fail only once the leadership is gone anyway.
      await Promise.allSettled([leadership.release()]);
      if (wasLost) continue;
      if (ended.status === "rejected") throw ended.reason;
      if (ended.value !== undefined) return ended.value;
    }
  }

  /** The barrier at `path`. */
  barrier(path: string, options?: AclOptions): Barrier {
    return new Barrier(this.#connection, merged({ path }, options));
  }

  /** The double barrier at `path`, where `size` members start a round. */
  doubleBarrier(path: string, size: number, options?: AclOptions): DoubleBarrier {
    return new DoubleBarrier(this.#connection, merged({ path, size }, options));
  }

  /** The queue at `path`. */
  queue(path: string, options?: AclOptions): Queue {
    return new Queue(this.#connection, merged({ path }, options));
  }

  /** The counter at `path`. */
  counter(path: string, options?: AclOptions): Counter {
    return new Counter(this.#connection, merged({ path }, options));
  }

  /** Reserves `count` ids that are higher than all that `path` has given out. */
  reserveIds(path: string, count: number = 1, options?: CallOptions): Promise<IdBlock> {
    return this.#connection.call("counter.reserveIds", { path, count }, options);
  }

  /** The group at `path`. */
  group(path: string, options?: AclOptions): Group {
    return new Group(this.#connection, merged({ path }, options));
  }

  /** The config value called `name`, which may contain `/`. */
  config(name: string): Config {
    return new Config(this.#connection, { name });
  }

  /** The names that have a value: `under` and those below it, or all. */
  configNames(under: string = "", options?: CallOptions): Promise<string[]> {
    return this.#connection.call("config.names", { under }, options);
  }

  /** The service called `name`. */
  service(name: string, options?: ServiceOptions): Service {
    return new Service(this.#connection, merged({ name }, options));
  }

  /** The names of all services. */
  serviceNames(options?: CallOptions): Promise<string[]> {
    return this.#connection.call("service.names", undefined, options);
  }
}
