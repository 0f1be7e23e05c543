// Loads the native part, and declares what src/executor.rs exports.

import { createRequire } from "node:module";

import type { Outcome } from "./errors.ts";
import { addonFile } from "./platform.ts";

/** Stands for a native client, hold, subscription or cache, which is dropped when this is collected. */
export interface Handle {
  readonly native: unique symbol;
}

export interface Failure {
  reason: string;
  outcome: Outcome;
  message: string;
}

export interface Result<T = unknown> {
  id: number;
  value: T;
  failure?: Failure;
}

export interface Executor {
  start(id: number, name: string, target?: Handle, args?: object, options?: object): void;
  query<T>(name: string, target: Handle, args?: object): T;
  cancel(id: number): boolean;
  free(target: Handle): void;
  poll(): (Result | { warning: string })[];
  closeSessions(): void;
}

export function loadExecutor(onWork: () => void): Executor {
  try {
    return new (createRequire(import.meta.url)(`./${addonFile}`).Executor)(onWork);
  } catch (cause) {
    const remedy = "build the package with `npm pack` on a machine of this kind";
    throw new Error(`latchd cannot load ${addonFile}: ${remedy}`, { cause });
  }
}
