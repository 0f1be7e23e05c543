import { closedError } from "./failure.ts";
import type { Handle } from "./native.ts";
import type { CallOptions } from "./options.ts";
import { Subscription } from "./subscription.ts";
import type { TreeEvent, Znode } from "./znode.ts";

/** @internal */
export interface WatchedOnce {
  node: Znode | undefined;
  children: string[];
  handle: Handle;
}

/** A node as it was when a one-shot watch was set on it. */
export class WatchOnce implements Disposable {
  /** Undefined if there was no such node. */
  readonly node: Znode | undefined;
  /** Its children, if they are what is watched. */
  readonly children: string[];
  readonly #events: Subscription<TreeEvent>;

  /** @internal */
  constructor({ node, children, handle }: WatchedOnce, signal?: AbortSignal) {
    this.node = node;
    this.children = children;
    this.#events = new Subscription(handle, signal);
  }

  /** Waits for the first change since. The watch is then over. */
  async changed(options?: CallOptions): Promise<TreeEvent> {
    const { value } = await this.#events.next(options);
    this.close();
    if (value) return value;
    throw closedError("watch");
  }

  /** Removes the watch. */
  close(): void {
    this.#events.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
