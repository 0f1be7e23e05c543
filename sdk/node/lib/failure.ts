import * as errors from "./errors.ts";
import type { Failure } from "./native.ts";

const classes: Record<string, typeof errors.LatchdError | undefined> = errors;

/** Picks the class by the reason: `NO_NODE` is a `NoNodeError`. */
export function toError({ reason, outcome, message }: Failure): errors.LatchdError {
  const kind = reason.toLowerCase().replace(/(?:^|_)(.)/g, (_, first: string) => first.toUpperCase());
  return new (classes[`${kind}Error`] ?? errors.LatchdError)(message, reason, outcome);
}

/** An argument is malformed, in the form that Node's own functions use. */
export function invalidArgument(message: string): TypeError {
  return Object.assign(new TypeError(message), { code: "ERR_INVALID_ARG_VALUE" });
}

/** Something was used after it was closed. */
export function closedError(what: string): errors.LatchdError {
  return new errors.ClosedError(`the ${what} is closed`, "CLOSED", "NOT_APPLIED");
}
