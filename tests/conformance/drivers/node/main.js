// The Node.js driver of the conformance suite: reads commands, and writes replies and events.

import { createInterface } from "node:readline";

import { ClaimGuard, LatchdError } from "latchd";

import { makers, operations } from "./operations.js";

const kept = new Map();
const underWay = new Map();
// A pending `asked()` is a wait, which would rightly keep the program running.
const listening = new AbortController();

function write(id, message) {
  const text = (_, value) => (typeof value === "bigint" ? String(value) : value);
  console.log(JSON.stringify({ id, at: Date.now(), ...message }, text));
}

function describe(error, signal) {
  const { message } = error;
  if (error instanceof LatchdError) return { reason: error.reason, outcome: error.outcome, message };
  if (error === signal.reason) return { reason: "CANCELLED", message };
  if (error.code === "ERR_INVALID_ARG_VALUE") return { reason: "BAD_ARGUMENT", outcome: "REJECTED", message };
  return { reason: "DRIVER", message: error.stack };
}

function forwardEvents(id, hold) {
  const lost = () => write(id, { event: "lost" });
  if (hold.signal.aborted) lost();
  hold.signal.addEventListener("abort", lost);
  hold.asked({ signal: listening.signal }).then(
    (isAsked) => isAsked && write(id, { event: "asked" }),
    (error) => listening.signal.aborted || console.error(error),
  );
}

async function perform(command, signal) {
  const { id, op, on } = command;
  if (op === "cancel") return underWay.get(on)?.abort();
  const args = { ...command, signal, fence: kept.get(command.fence)?.fence };
  if (op in operations) return operations[op](kept.get(on), args);
  const { make, result } = makers[op];
  const made = await make(kept.get(on), args);
  kept.set(id, made);
  if (made instanceof ClaimGuard) forwardEvents(id, made);
  return made && (result?.(made) ?? {});
}

async function obey(command) {
  const controller = new AbortController();
  underWay.set(command.id, controller);
  try {
    write(command.id, { result: (await perform(command, controller.signal)) ?? null });
  } catch (error) {
    write(command.id, { error: describe(error, controller.signal) });
  }
  underWay.delete(command.id);
}

for await (const line of createInterface({ input: process.stdin })) void obey(JSON.parse(line));
for (const controller of [listening, ...underWay.values()]) controller.abort();
