import type { Connection } from "./connection.ts";
import { type Granted, Guard } from "./hold.ts";
import { type CallOptions, type Data, type WaitOptions, type WriteOptions, signalOf } from "./options.ts";
import { Recipe } from "./recipe.ts";
import type { Ticket } from "./ticket.ts";

export interface PutOptions extends WriteOptions {
  /** Higher goes first. The default is 0. */
  priority?: number | undefined;
  /** Keeps the item from consumers for this many milliseconds. */
  delay?: number | undefined;
  /** Fails with `QueueFullError` if the queue has this many items, delayed and taken ones included. */
  bound?: number | undefined;
}

export interface Item {
  readonly data: Buffer;
  /** When it was put, in milliseconds since 1970. */
  readonly putMs: number;
  /** How often it was taken before, and came back. */
  readonly returns: number;
}

export interface ItemCounts {
  ready: number;
  delayed: number;
  /** Taken, and not yet acknowledged. */
  taken: number;
  consumersWaiting: number;
}

/** Items go out by priority, and then in the order in which they became ready. */
export class Queue extends Recipe {
  /** Adds an item. */
  put(data: Data, options?: PutOptions): Promise<void> {
    return this.call("queue.put", { data }, options);
  }

  /** Waits for an item, and borrows it. */
  take(options?: WaitOptions): Promise<Delivery> {
    return this.hold(Delivery, "queue.take", {}, options);
  }

  /** Asks for an item now, to wait for it later. */
  request(options?: WaitOptions): Promise<Ticket<Delivery>> {
    return this.ticket(Delivery, "queue.take", {}, options);
  }

  /** Removes the first item for good, if one is ready. If the call is aborted, the item may be lost. */
  pop(options?: CallOptions): Promise<Item | undefined> {
    return this.call("queue.pop", {}, options);
  }

  /** How many items it has, and how many consumers wait. */
  counts(options?: CallOptions): Promise<ItemCounts> {
    return this.call("queue.counts", {}, options);
  }
}

/** An item that was taken. It goes back to its place unless it is acknowledged. */
export class Delivery extends Guard implements Item {
  readonly data: Buffer;
  readonly putMs: number;
  readonly returns: number;

  /** @internal */
  constructor(connection: Connection, granted: Granted<Item>) {
    super(connection, granted);
    this.data = granted.grant.data;
    this.putMs = granted.grant.putMs;
    this.returns = granted.grant.returns;
  }

  /** Deletes the item. If this fails, another consumer may get it. */
  async acknowledge(options?: CallOptions): Promise<void> {
    // Work that was aborted may be unfinished, so its item must stay.
    signalOf(options);
    await this.end("hold.acknowledge", options);
  }
}
