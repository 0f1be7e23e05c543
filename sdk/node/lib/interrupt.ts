// By default Ctrl-C ends the process at once, and its claims would stay until its sessions expire. So
// while it waits for a hold, a Ctrl-C that nobody else handles closes the sessions first.

import { setTimeout } from "node:timers";
import { isMainThread } from "node:worker_threads";

import { executor } from "./executor.ts";

/** Most waits are over sooner, and need not pay for a signal handler. */
const LISTEN_AFTER_MS = 10;

let timer: NodeJS.Timeout | undefined;
let waits = 0;
let isListening = false;

function listen(): void {
  if (waits === 0 || isListening) return;
  isListening = true;
  // First and once, so that it sees the other listeners and they do not see it.
  process.prependOnceListener("SIGINT", interrupt);
}

function interrupt(): void {
  isListening = false;
  if (process.listenerCount("SIGINT") > 0) {
    timer?.refresh();
  } else {
    executor().closeSessions();
    process.kill(process.pid, "SIGINT");
  }
}

const wait: Disposable = {
  [Symbol.dispose](): void {
    if (--waits > 0 || !isListening) return;
    // At once, since with a listener Ctrl-C could not stop code that blocks the event loop.
    isListening = false;
    process.off("SIGINT", interrupt);
  },
};

/** Counts a wait for a hold, until the result is disposed of. */
export function interruptible(): Disposable | undefined {
  if (!isMainThread) return undefined;
  if (waits++ === 0) timer = timer?.refresh() ?? setTimeout(listen, LISTEN_AFTER_MS).unref();
  return wait;
}
