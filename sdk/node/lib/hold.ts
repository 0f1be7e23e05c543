import type { Connection } from "./connection.ts";
import type { LatchdError } from "./errors.ts";
import { type Stoppers, call, callUnlessStopped, query, start, stopAll } from "./executor.ts";
import { toError } from "./failure.ts";
import type { Failure, Handle } from "./native.ts";
import { type CallOptions, signalOf } from "./options.ts";
import { afterPauses } from "./pause.ts";

/** How a hold stands. */
export type HoldState =
  /** It is yours. */
  | "held"
  /** The connection is down. Nobody else is granted it before it is reported lost. */
  | "suspended"
  /** It is gone for good. */
  | "lost"
  /** You have ended it. */
  | "released";

/** @internal */
export interface Granted<G> {
  handle: Handle;
  grant: G;
}

/**
 * Something that the session holds until it is released, or the client is closed. It does not keep the
 * program running, and the garbage collector never releases it.
 */
export class Hold implements AsyncDisposable {
  readonly #connection: Connection;
  readonly #handle: Handle;
  /** What watches the hold, and must stop before it can end. */
  readonly #watchers: Stoppers = new Set();
  #controller: AbortController | undefined;
  #loss: { error: unknown } | undefined;
  #ending: Promise<unknown> | undefined;

  /** @internal */
  constructor(connection: Connection, { handle }: Granted<unknown>) {
    this.#connection = connection;
    this.#handle = handle;
    connection.holds.add(this);
  }

  /** How it stands at this instant, by the clock. */
  get state(): HoldState {
    return this.#check();
  }

  /**
   * Aborts when the hold is lost, before anyone else can be granted it, with the error as its reason. A
   * release does not abort it. Its `aborted` and `throwIfAborted()` look at the clock, so they are right
   * even in code that has blocked the event loop.
   */
  get signal(): AbortSignal {
    if (!this.#controller) {
      const state = this.#check();
      this.#controller = new AbortController();
      checkOnRead(this.#controller.signal, () => this.#check());
      if (this.#loss) this.#controller.abort(this.#loss.error);
      else if (state !== "released") this.#watch();
    }
    return this.#controller.signal;
  }

  /** Waits until the hold is lost, and gives the cause. It gives undefined if the hold is released first. */
  async lost(options?: CallOptions): Promise<LatchdError | undefined> {
    const failure = await this.waitFor<Failure>("hold.lost", options);
    if (failure) this.lose(toError(failure));
    return this.#loss?.error as LatchdError | undefined;
  }

  /**
   * Releases it, and waits for the server to confirm. It throws if the hold was lost. Once the hold has
   * been ended, it does nothing.
   */
  async release(options?: CallOptions): Promise<void> {
    if (this.#ending) await Promise.allSettled([this.#ending]);
    else await this.end("hold.release", options);
  }

  /** Releases it, so a block that lost its hold throws when it ends. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** @internal */
  lose(error: unknown): void {
    if (this.#loss) return;
    this.#loss = { error };
    stopAll(this.#watchers);
    this.#connection.holds.delete(this);
    this.#controller?.abort(error);
  }

  /** @internal */
  call<T = void>(name: string, args?: object, options?: CallOptions): Promise<T> {
    return call(this.#handle, name, args, options);
  }

  /** @internal */
  protected get connection(): Connection {
    return this.#connection;
  }

  /** @internal */
  protected query<T>(name: string): T | undefined {
    return this.#isOver ? undefined : query(this.#handle, name);
  }

  /** @internal Gives undefined if the hold is over first. */
  protected async waitFor<T>(name: string, options?: CallOptions): Promise<T | undefined> {
    return this.#isOver ? undefined : await callUnlessStopped(this.#watchers, this.#handle, name, options);
  }

  /** @internal Makes a call after which the hold is gone, whether it succeeds or not. */
  protected async end<T = void>(name: string, options?: CallOptions): Promise<T> {
    const signal = signalOf(options);
    if (this.#ending) return this.call(name);
    stopAll(this.#watchers);
    this.#connection.holds.delete(this);
    const loss = this.#loss;
    // A multi-lock that lost one claim still has the others to give back.
    const ending = (this.#ending = this.call<T>(
      loss ? "hold.release" : name,
      undefined,
      signal && { signal },
    ));
    try {
      const result = await ending;
      if (!loss) return result;
    } catch (error) {
      this.lose(error);
    }
    throw this.#loss?.error;
  }

  get #isOver(): boolean {
    return this.#loss !== undefined || this.#ending !== undefined;
  }

  #check(): HoldState {
    if (this.#isOver) return this.#loss ? "lost" : "released";
    const state = query<HoldState>(this.#handle, "hold.state");
    if (state === "lost") this.lose(toError(query(this.#handle, "hold.lost")));
    return state;
  }

  #watch(): void {
    const cancel = start<Failure>(({ value }) => this.lose(toError(value)), this.#handle, "hold.lost");
    this.#watchers.add(cancel).add(afterPauses(() => this.#check()));
  }
}

/** A hold that ends with its session. */
export class Guard extends Hold {
  /** How many milliseconds it is sure to last if no further heartbeat is answered. Zero once it is over. */
  get validFor(): number {
    return this.query<number>("hold.validFor") ?? 0;
  }
}

/** Makes each look at a signal call `check` first, which may abort it. */
function checkOnRead(signal: AbortSignal, check: () => void): void {
  const checked = (name: keyof AbortSignal): PropertyDescriptor => ({
    get: (): unknown => {
      check();
      return Reflect.get(AbortSignal.prototype, name, signal);
    },
  });
  Object.defineProperties(signal, {
    aborted: checked("aborted"),
    reason: checked("reason"),
    throwIfAborted: checked("throwIfAborted"),
  });
}
