import type { Connection } from "./connection.ts";
import { type Granted, Guard } from "./hold.ts";
import type { AclOptions, CallOptions, Fence, WaitOptions } from "./options.ts";

export interface MutexOptions extends WaitOptions, AclOptions {
  /** Tells those who inspect the lock who this is. */
  label?: string | undefined;
}

export interface SemaphoreOptions extends MutexOptions {
  /** Takes this many, all at once or none. The default is 1. */
  permits?: number | undefined;
}

export interface LockOptions extends MutexOptions {
  /** Acquires with the same owner on one client re-enter. Without one, an acquire excludes all others. */
  owner?: string | undefined;
  /**
   * If the session expires while it holds, the lock stays unowned for this many milliseconds, for a
   * resource that cannot check a token. A release is never delayed.
   */
  delay?: number | undefined;
}

/** One place in the wait queue of a lock or a leadership. */
export interface Claimant {
  node: string;
  session: bigint;
  token: bigint;
  /** When it joined the wait queue, in milliseconds since 1970. */
  sinceMs: number;
  /** A lock's label, or a candidate's id. */
  label: string;
  /** The IP address that its session last connected from. */
  address: string;
  /** It is a reader. */
  shared: boolean;
  /** It has been asked to let go. */
  asked: boolean;
  /** Its session has expired, and its delay is running. */
  expired: boolean;
}

/** Who holds a lock and who waits, in order. The lists may be shorter than the counts. */
export interface LockState {
  path: string;
  kind: "free" | "mutex" | "readWrite" | "semaphore" | "latch";
  /** A semaphore's size, or 0. */
  size: number;
  holders: Claimant[];
  waiters: Claimant[];
  holderCount: number;
  waiterCount: number;
}

/** A hold on one or more claims. */
export class ClaimGuard extends Guard {
  /** Waits until someone asks the holder to let go. It gives false if the hold is over first. */
  async asked(options?: CallOptions): Promise<boolean> {
    return (await this.waitFor<boolean>("hold.asked", options)) ?? false;
  }
}

/** A lock, some permits or a leadership. */
export class LockGuard extends ClaimGuard {
  /**
   * The fencing token: higher than that of every earlier exclusive grant on the path. Give it to the
   * resource that you protect, and have that refuse any lower one from then on.
   */
  readonly token: bigint;
  /** Guards writes to latchd itself, as their `fence` option. */
  readonly fence: Fence;
  /** The znode that stands for the claim. */
  readonly node: string;

  /** @internal */
  constructor(connection: Connection, granted: Granted<{ fence: Fence; node: string }>) {
    super(connection, granted);
    this.token = granted.grant.fence.token;
    this.fence = granted.grant.fence;
    this.node = granted.grant.node;
  }
}

/** The exclusive side of a read-write lock. */
export class WriteLockGuard extends LockGuard {
  /**
   * Ends this hold, and gives a read lock with the same token. No writer gets in between. From then on,
   * it is the read lock's signal that tells of a loss. If it fails on its way, this hold is lost.
   */
  async downgrade(options?: CallOptions): Promise<LockGuard> {
    return new LockGuard(this.connection, await this.exchange("hold.downgrade", options));
  }
}

/** Several locks that are held together. */
export class MultiLockGuard extends ClaimGuard {
  /** Each path with its token, in order of path. */
  readonly fences: readonly Fence[];

  /** @internal */
  constructor(connection: Connection, granted: Granted<Fence[]>) {
    super(connection, granted);
    this.fences = granted.grant;
  }
}
