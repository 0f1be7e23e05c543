// After a pause or a blocked event loop, timers run before news from other threads. This timer is due
// before most others, so that a loss is signalled before they run.

import { clearInterval, setInterval } from "node:timers";

const TICK_MS = 25;

const checks = new Set<() => void>();
let timer: NodeJS.Timeout | undefined;
let lastTick = 0;

function tick(): void {
  // The wall clock, since timers stand still while the machine is suspended.
  const now = Date.now();
  const wasPaused = Math.abs(now - lastTick) > 2 * TICK_MS;
  lastTick = now;
  if (wasPaused) for (const check of checks) check();
  if (checks.size === 0) {
    clearInterval(timer);
    timer = undefined;
  }
}

/** Calls `check` after each pause, until the function that it gives is called. */
export function afterPauses(check: () => void): () => void {
  checks.add(check);
  timer ??= setInterval(tick, TICK_MS).unref();
  return () => checks.delete(check);
}
