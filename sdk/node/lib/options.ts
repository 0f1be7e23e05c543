import { isUint8Array } from "node:util/types";

import { invalidArgument } from "./failure.ts";

/** Bytes, or text that is sent as UTF-8. */
export type Data = string | Uint8Array;

/** `open`, `read-only`, `creator-only`, or entries such as `world:anyone:r,ip:10.0.0.0/8:cdrwa`. */
export type Acl = string;

/** Lets a write through only while a lock or a leadership is still held. */
export interface Fence {
  readonly path: string;
  readonly token: bigint;
}

/** What every call takes. */
export interface CallOptions {
  /**
   * Makes the call reject with the signal's reason. An aborted wait leaves no claim, and an aborted
   * write applies once or not at all. A release or a close is sent all the same.
   */
  signal?: AbortSignal | undefined;
}

export interface ReadOptions extends CallOptions {
  /** Reads what the member has without asking the leader, so it may miss others' latest writes. */
  local?: boolean | undefined;
}

export interface WriteOptions extends CallOptions {
  /** Writes only while that hold lasts, and fails with `FencedError` otherwise. */
  fence?: Fence | undefined;
}

export interface WaitOptions extends CallOptions {
  /** Fails with `NotAcquiredError` after this many milliseconds, rather than waiting for ever. */
  wait?: number | undefined;
}

export interface AclOptions {
  /** The ACL of the nodes that are created, rather than the client's default. */
  acl?: Acl | undefined;
}

/** @internal Throws if the options are malformed, or their signal has aborted. */
export function signalOf(options: CallOptions | undefined): AbortSignal | undefined {
  const signal = anySignalOf(options);
  signal?.throwIfAborted();
  return signal;
}

/** @internal Gives the signal even if it has aborted. Throws if the options are malformed. */
export function anySignalOf(options: CallOptions | undefined): AbortSignal | undefined {
  const signal = checked(options)?.signal;
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw invalidArgument('"signal" must be an AbortSignal');
  }
  return signal;
}

/** @internal Arguments and options as one object, for later. It has copies of what the caller may change. */
export function merged(args: object, options?: object): object {
  const entries = Object.entries({ ...checked(options), ...args });
  return Object.fromEntries(entries.map(([name, value]) => [name, copied(value)]));
}

/** Anything but bytes and plain objects stays as it is, for the call to accept or refuse. */
function copied(value: unknown): unknown {
  if (isUint8Array(value)) return new Uint8Array(value);
  if (typeof value !== "object" || value === null) return value;
  return [Object.prototype, null].includes(Object.getPrototypeOf(value)) ? { ...value } : value;
}

/** A bare version, time or signal in the place of the options would otherwise be ignored. */
function checked<T>(options: T): T {
  const isObject = typeof options === "object" && options !== null && !(options instanceof AbortSignal);
  if (isObject || options === undefined) return options;
  throw invalidArgument("the options must be an object that names them");
}
