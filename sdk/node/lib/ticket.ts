import { type Stoppers, call, callUnlessStopped, executor, query, stopAll } from "./executor.ts";
import { closedError } from "./failure.ts";
import { interruptible } from "./interrupt.ts";
import type { Handle } from "./native.ts";
import type { CallOptions } from "./options.ts";

/** A request for a hold that has its place in the wait queue, first or not. */
export class Ticket<H> implements Disposable {
  #handle: Handle | undefined;
  readonly #toHold: (granted: never) => H;
  readonly #waits: Stoppers = new Set();

  /** @internal */
  constructor(handle: Handle, toHold: (granted: never) => H) {
    this.#handle = handle;
    this.#toHold = toHold;
  }

  /** Whether the grant has yet to come. */
  get isWaiting(): boolean {
    return this.#handle !== undefined && query<boolean>(this.#handle, "ticket.isWaiting");
  }

  /** Waits for the hold, once. If the signal aborts first, the request is withdrawn. */
  async granted(options?: CallOptions): Promise<H> {
    using cleanup = new DisposableStack();
    cleanup.use(this);
    using _wait = interruptible();
    if (this.#handle) await callUnlessStopped(this.#waits, this.#handle, "ticket.ready", options);
    if (!this.#handle) throw closedError("ticket");
    // The call takes the request over, and another that waits must not share it then.
    stopAll(this.#waits);
    const granted = call<never>(this.#handle, "ticket.granted", undefined, options);
    this.close();
    return this.#toHold(await granted);
  }

  /** Withdraws the request, unless it has given the hold. */
  close(): void {
    stopAll(this.#waits);
    if (this.#handle) executor().free(this.#handle);
    this.#handle = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
