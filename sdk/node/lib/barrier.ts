import { closedError } from "./failure.ts";
import { Guard } from "./hold.ts";
import type { CallOptions, WaitOptions } from "./options.ts";
import { Recipe } from "./recipe.ts";
import type { Subscription } from "./subscription.ts";
import type { Ticket } from "./ticket.ts";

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

  /** Begins to wait. Any removal after this resolves lets the waiter pass, however brief it is. */
  async arrive(options?: CallOptions): Promise<Waiting> {
    return new Waiting(await this.updates("barrier.arrive", options));
  }
}

/** A wait at a barrier that has begun. It ends once the signal that it began with aborts. */
export class Waiting implements Disposable {
  readonly #passage: Subscription<void>;

  /** @internal */
  constructor(passage: Subscription<void>) {
    this.#passage = passage;
  }

  /** Resolves once the barrier has been down. It may be called again, also after an abort. */
  async passed(options?: CallOptions): Promise<void> {
    const { done } = await this.#passage.next(options);
    if (done) throw closedError("wait");
  }

  /** Ends the wait. */
  close(): void {
    this.#passage.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** Lets a group start together and finish together. */
export class DoubleBarrier extends Recipe {
  /** Waits until enough members have entered. One that aborts or times out no longer counts. */
  enter(options?: WaitOptions): Promise<Round> {
    return this.hold(Round, "barrier.enter", {}, options);
  }

  /** Enters now, to wait for the others later. */
  request(options?: WaitOptions): Promise<Ticket<Round>> {
    return this.ticket(Round, "barrier.enter", {}, options);
  }
}

/** A round of a double barrier that this member is in. Releasing it leaves without waiting. */
export class Round extends Guard {
  /** Leaves, and waits until all members have left or died. */
  leave(options?: CallOptions): Promise<void> {
    return this.end("hold.leave", options);
  }
}
