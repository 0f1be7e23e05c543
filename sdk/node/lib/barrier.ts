import { Guard } from "./hold.ts";
import type { CallOptions, WaitOptions } from "./options.ts";
import { Recipe } from "./recipe.ts";

/** Holds callers back for as long as it is set. It belongs to no session. */
export class Barrier extends Recipe {
  /** Puts it up, unless it is. */
  set(options?: CallOptions): Promise<void> {
    return this.call("barrier.set", {}, options);
  }

  /** Lets all that wait go on. */
  remove(options?: CallOptions): Promise<void> {
    return this.call("barrier.remove", {}, options);
  }

  /** Resolves once it is down. The wait outlasts outages and expired sessions. */
  wait(options?: CallOptions): Promise<void> {
    return this.call("barrier.wait", {}, options);
  }
}

/** Lets a group start together and finish together. */
export class DoubleBarrier extends Recipe {
  /** Waits until enough members have entered. One that aborts or times out no longer counts. */
  enter(options?: WaitOptions): Promise<Round> {
    return this.hold(Round, "barrier.enter", {}, options);
  }
}

/** A round of a double barrier that this member is in. Releasing it leaves without waiting. */
export class Round extends Guard {
  /** Leaves, and waits until all members have left or died. */
  leave(options?: CallOptions): Promise<void> {
    return this.end("hold.leave", options);
  }
}
