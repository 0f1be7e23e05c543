import type { Connection } from "./connection.ts";
import type { LatchdError } from "./errors.ts";
import {
  type Stoppers,
  abortable,
  call,
  callRegardless,
  callUnlessStopped,
  query,
  start,
  stopAll,
} from "./executor.ts";
import { toError } from "./failure.ts";
import type { Failure, Handle } from "./native.ts";
import { type CallOptions, anySignalOf, signalOf } from "./options.ts";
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
  #isExchanged = false;
  #wasReleased = false;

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
    if (this.#isExchanged) await this.#ended(anySignalOf(options));
    return this.#loss?.error as LatchdError | undefined;
  }

  /**
   * Releases it, and waits for the server to confirm. A signal ends only the wait. It throws if the hold
   * was lost, but a second release does not.
   */
  async release(options?: CallOptions): Promise<void> {
    const signal = anySignalOf(options);
    const isFirst = !this.#wasReleased;
    this.#wasReleased = true;
    if (!this.#ending) return await this.end("hold.release", options);
    if (!this.#loss) await this.#ended(signal);
    if (isFirst && this.#loss) throw this.#loss.error;
  }

  /** Releases it, so a block that lost its hold throws when it ends. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** @internal */
  lose(error: unknown): void {
    if (this.#loss) return;
    this.#loss = { error };
    this.#detach();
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
  protected async end(name: string, options?: CallOptions): Promise<void> {
    const signal = anySignalOf(options);
    await (this.#ending ? this.call(name) : (this.#ending = this.#giveUp(name, signal)));
  }

  /** @internal Trades the hold for another. If that fails, the holder has neither, which is a loss. */
  protected async exchange<T>(name: string, options?: CallOptions): Promise<T> {
    const signal = signalOf(options);
    if (this.#isOver) return (await this.end(name, options)) as never;
    this.#detach();
    this.#isExchanged = true;
    // An abort must cancel it, or the new hold would have no owner.
    return await (this.#ending = this.call<T>(name, undefined, { signal }).catch((error: unknown) => {
      const message = "the lock was given up when its downgrade failed";
      this.lose(toError({ reason: "LOST", outcome: "REJECTED", message }));
      throw error;
    }));
  }

  async #giveUp(name: string, signal: AbortSignal | undefined): Promise<void> {
    this.#detach();
    try {
      // A multi-lock that lost one claim still has the others to give back.
      await callRegardless(this.#handle, this.#loss ? "hold.release" : name, signal);
    } catch (error) {
      if (!this.#loss && signal?.aborted && error === signal.reason) throw error;
      this.lose(error);
    }
    if (this.#loss) throw this.#loss.error;
  }

  #ended(signal: AbortSignal | undefined): Promise<unknown> {
    return abortable(Promise.allSettled([this.#ending]), signal);
  }

  #detach(): void {
    stopAll(this.#watchers);
    this.#connection.holds.delete(this);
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

  /** Waits until its state differs from `known` or it is over, and gives the state. */
  async changed(known: HoldState, options?: CallOptions): Promise<HoldState> {
    signalOf(options);
    while (this.state === known && (known === "held" || known === "suspended")) {
      await this.waitFor(known === "held" ? "hold.suspended" : "hold.resumed", options);
    }
    return this.state;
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
