// Makes native calls, and turns their results into promises.

import { addAbortListener } from "node:events";
import { setImmediate, setInterval } from "node:timers";
import { debuglog } from "node:util";

import { invalidArgument, toError } from "./failure.ts";
import { type Executor, type Handle, type Result, loadExecutor } from "./native.ts";
import { type CallOptions, signalOf } from "./options.ts";

/** Each function stops one call, and makes it reject with the reason that it is given. */
export type Stoppers = Set<(reason: unknown) => void>;

const debug = debuglog("latchd");
const listeners = new Map<number, (result: Result<never>) => void>();
let lastId = 0;
let loaded: Executor | undefined;

// The native side does not keep the event loop alive. This does, while a caller waits.
let keepAlive: NodeJS.Timeout | undefined;
let waiting = 0;

/** Loaded on first use, so that an import starts no thread. */
export function executor(): Executor {
  // Node repeats a native callback up to 1000 times in one turn, so a backlog would starve timers and I/O.
  return (loaded ??= loadExecutor(() => setImmediate(deliver)));
}

function deliver(): void {
  for (const news of executor().poll()) {
    if ("warning" in news) {
      process.emitWarning(news.warning, "LatchdWarning");
      continue;
    }
    if (debug.enabled) debug("%d: %s", news.id, news.failure?.message ?? "done");
    const listener = listeners.get(news.id);
    listeners.delete(news.id);
    listener?.(news as Result<never>);
  }
}

function restated(error: unknown): unknown {
  const isInvalid = error instanceof Object && "code" in error && error.code === "InvalidArg";
  return isInvalid && "message" in error ? invalidArgument(String(error.message)) : error;
}

/**
 * Begins a call that does not keep the program running. The function that it gives cancels the call,
 * and returns false if it is too late for that.
 */
export function start<T>(
  listener: (result: Result<T>) => void,
  target: Handle | undefined,
  name: string,
  args?: object,
  options?: object,
): () => boolean {
  const id = ++lastId;
  try {
    executor().start(id, name, target, args, options);
  } catch (error) {
    throw restated(error);
  }
  if (debug.enabled) debug("%d: %s %s", id, name, args && "path" in args ? args.path : "");
  listeners.set(id, listener);
  return () => executor().cancel(id) && listeners.delete(id);
}

/** Makes a call that answers at once. */
export function query<T>(target: Handle, name: string, args?: object): T {
  try {
    return executor().query(name, target, args);
  } catch (error) {
    throw restated(error);
  }
}

/** Keeps the program running until the result is disposed of. */
export function stayAlive(): Disposable {
  if (waiting++ === 0) (keepAlive ??= setInterval(() => {}, 2 ** 30)).ref();
  return alive;
}

const alive: Disposable = {
  [Symbol.dispose](): void {
    if (--waiting === 0) keepAlive?.unref();
  },
};

/** Sends a call now, and keeps the program running until it is over. */
export async function call<T = void>(
  target: Handle | undefined,
  name: string,
  args?: object,
  options?: CallOptions,
  stoppers?: Stoppers,
): Promise<T> {
  const signal = signalOf(options);
  const { promise, resolve, reject } = Promise.withResolvers<Result<T>>();
  const cancel = start(resolve, target, name, args, options);
  const stop = (reason: unknown): void => {
    if (cancel()) reject(reason);
  };
  using _alive = stayAlive();
  using _listener = signal && addAbortListener(signal, () => stop(signal.reason));
  stoppers?.add(stop);
  try {
    const { value, failure } = await promise;
    // Made here, so that its stack has the callers that await it.
    if (failure) throw toError(failure);
    return value;
  } finally {
    stoppers?.delete(stop);
  }
}

/** Sends a call that nothing cancels. The signal ends only the wait for it. */
export async function callRegardless(target: Handle, name: string, signal?: AbortSignal): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<Result<void>>();
  start(resolve, target, name);
  const { failure } = await abortable(promise, signal);
  if (failure) throw toError(failure);
}

/** Waits for a promise, and keeps the program running, until the signal aborts. */
export async function abortable<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T> {
  signal?.throwIfAborted();
  using _alive = stayAlive();
  if (!signal) return await promise;
  const aborted = Promise.withResolvers<never>();
  using _listener = addAbortListener(signal, () => aborted.reject(signal.reason));
  return await Promise.race([promise, aborted.promise]);
}

const stopped = Symbol("stopped");

/** A call on something that can end first, by `stopAll`. It then gives undefined. */
export async function callUnlessStopped<T>(
  stoppers: Stoppers,
  target: Handle,
  name: string,
  options?: CallOptions,
): Promise<T | undefined> {
  try {
    return await call<T>(target, name, undefined, options, stoppers);
  } catch (error) {
    if (error === stopped) return undefined;
    throw error;
  }
}

export function stopAll(stoppers: Stoppers): void {
  for (const stop of stoppers) stop(stopped);
}
