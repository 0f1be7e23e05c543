import type { LatchdError } from "./errors.ts";
import { type Stoppers, callUnlessStopped, executor, query, stopAll } from "./executor.ts";
import { closedError, toError } from "./failure.ts";
import type { Failure, Handle } from "./native.ts";
import { type CallOptions, signalOf } from "./options.ts";
import { Subscription } from "./subscription.ts";
import type { TreeEvent, Znode } from "./znode.ts";

export interface CacheUpdate {
  events: TreeEvent[];
  /** The reader fell over 1024 updates behind, and missed some. The cache itself is up to date. */
  gap: boolean;
}

/**
 * A node and all below it, kept up to date in the background. It always shows a state that the tree really
 * had, and never goes back. Through an outage it has the last one.
 */
export class TreeCache implements Disposable {
  #handle: Handle | undefined;
  readonly #waiters: Stoppers = new Set();

  /** @internal */
  constructor(handle: Handle) {
    this.#handle = handle;
  }

  /** The node at this absolute path. Its stat is as of its own last change. */
  get(path: string): Znode | undefined {
    return query(this.#open(), "cache.get", { path });
  }

  /** The names of a node's children, in order. */
  children(path: string): string[] {
    return query(this.#open(), "cache.children", { path });
  }

  /** A copy of all nodes as they were at one moment, by absolute path. */
  read(): Map<string, Znode> {
    return new Map(query<[string, Znode][]>(this.#open(), "cache.nodes"));
  }

  /** The events of each later update, until the cache is closed. */
  updates(options?: CallOptions): Subscription<CacheUpdate> {
    const signal = signalOf(options);
    const updates = new Subscription<CacheUpdate>(query(this.#open(), "cache.updates"), signal);
    updates.endWith(this.#waiters);
    return updates;
  }

  /** Waits until `isMet` gives true. It is called now, and after each update. */
  async waitFor(isMet: (cache: this) => boolean, options?: CallOptions): Promise<void> {
    using updates = this.updates(options);
    while (!isMet(this)) {
      await updates.next();
      this.#open();
    }
  }

  /** Waits until the cache can no longer follow the tree, and gives the cause: none if it was closed. */
  async failed(options?: CallOptions): Promise<LatchdError | undefined> {
    const failure =
      this.#handle &&
      (await callUnlessStopped<Failure>(this.#waiters, this.#handle, "cache.failed", options));
    return failure && toError(failure);
  }

  /** Stops following the tree, and frees the copy. */
  close(): void {
    stopAll(this.#waiters);
    if (this.#handle) executor().free(this.#handle);
    this.#handle = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #open(): Handle {
    if (this.#handle) return this.#handle;
    throw closedError("cache");
  }
}
