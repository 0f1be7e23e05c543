// Health checks. The native client times their runs and reports changes, and this calls the function.

import { inspect } from "node:util";

import { query, start } from "./executor.ts";
import { invalidArgument } from "./failure.ts";
import type { Handle } from "./native.ts";

/**
 * It fails if it gives `false`, times out, or throws, which operators see as the reason. The signal aborts
 * at the timeout.
 */
export type CheckFunction = (signal: AbortSignal) => unknown;

/** Says whether an instance can take work. It runs beside the instance, so a blocked event loop fails it. */
export interface Check {
  run: CheckFunction;
  /** Milliseconds from the start of one run to that of the next, which also waits for its end; 1000. */
  interval?: number | undefined;
  /** A run that takes more milliseconds has failed; 1000. */
  timeout?: number | undefined;
  /** So many failures in a row make the instance unhealthy; 3. */
  failures?: number | undefined;
  /** So many passes in a row make it healthy; 1. */
  passes?: number | undefined;
}

/** @internal */
export function asCheck(given: Check | CheckFunction): Check & { timeout: number } {
  const check = typeof given === "function" ? { run: given } : given;
  if (typeof check?.run !== "function") throw invalidArgument('"check" must be a function, or have "run"');
  return { ...check, timeout: check.timeout ?? 1000 };
}

/** @internal Goes on until the registration ends, and does not keep the program running. */
export function followRuns(runs: Handle, run: CheckFunction, timeout: number, last = 0n): void {
  const next = ({ value: number }: { value: bigint | undefined }): void => {
    if (!number) return;
    followRuns(runs, run, timeout, number);
    const signal = AbortSignal.timeout(Math.min(Math.ceil(timeout), 2 ** 31 - 1));
    void failureOf(run, signal).then(
      (failure) => signal.aborted || query(runs, "check.finish", { number, failure }),
    );
  };
  start<bigint | undefined>(next, runs, "check.after", { last });
}

async function failureOf(run: CheckFunction, signal: AbortSignal): Promise<string | undefined> {
  try {
    return (await run(signal)) === false ? "it returned false" : undefined;
  } catch (error) {
    return error instanceof Error ? `${error.name}: ${error.message}` : inspect(error);
  }
}
