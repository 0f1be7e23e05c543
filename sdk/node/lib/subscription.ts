import { addAbortListener } from "node:events";

import { type Stoppers, callUnlessStopped, executor, start, stopAll } from "./executor.ts";
import type { Handle } from "./native.ts";
import type { CallOptions } from "./options.ts";

type Update<T> = IteratorResult<T, undefined>;

/**
 * A stream of updates, with no gap and no repeat. It survives reconnects and expired sessions. It ends
 * when a loop over it is left or it is disposed of, and throws once the signal that it began with aborts.
 */
export class Subscription<T> implements AsyncIterableIterator<T, undefined>, AsyncDisposable, Disposable {
  #handle: Handle | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #cleanup = new DisposableStack();
  readonly #fold: ((update: never) => T) | undefined;
  readonly #readers: Stoppers = new Set();

  /** @internal */
  constructor(handle: Handle, signal?: AbortSignal, fold?: (update: never) => T) {
    this.#handle = handle;
    this.#signal = signal;
    this.#fold = fold;
    this.#cleanup.use(signal && addAbortListener(signal, () => this.close()));
  }

  /** Waits for the next update. Aborting this wait loses no update, and does not end the subscription. */
  async next(options?: CallOptions): Promise<Update<T>> {
    const update =
      this.#handle &&
      (await callUnlessStopped<Update<never>>(this.#readers, this.#handle, "subscription.next", options));
    this.#signal?.throwIfAborted();
    return update ? this.#folded(update) : { done: true, value: undefined };
  }

  /** Unsubscribes, as leaving a `for await` loop does. */
  async return(): Promise<Update<T>> {
    this.close();
    return { done: true, value: undefined };
  }

  /** Unsubscribes. A `next()` that waits gives the end. */
  close(): void {
    stopAll(this.#readers);
    this.#cleanup.dispose();
    if (this.#handle) executor().free(this.#handle);
    this.#handle = undefined;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.close();
  }

  /** @internal Closes it when these are stopped. */
  endWith(stoppers: Stoppers): void {
    const close = (): void => this.close();
    stoppers.add(close);
    this.#cleanup.defer(() => stoppers.delete(close));
  }

  /** @internal Passes on every update without keeping the program running. */
  follow(onUpdate: (update: T) => void, onFailure: (message: string) => void): void {
    if (!this.#handle) return;
    const cancel = start<Update<never>>(
      ({ value, failure }) => {
        this.#readers.delete(cancel);
        if (failure) return failure.reason === "CLOSED" ? undefined : onFailure(failure.message);
        const update = this.#folded(value);
        if (update.done) return;
        this.follow(onUpdate, onFailure);
        onUpdate(update.value);
      },
      this.#handle,
      "subscription.next",
    );
    this.#readers.add(cancel);
  }

  #folded(update: Update<never>): Update<T> {
    return update.done || !this.#fold ? update : { done: false, value: this.#fold(update.value) };
  }
}
