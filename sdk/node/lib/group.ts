import type { Connection } from "./connection.ts";
import { type Granted, Hold } from "./hold.ts";
import type { CallOptions, Data } from "./options.ts";
import { Recipe } from "./recipe.ts";
import { type Roster, followRoster } from "./roster.ts";
import type { Subscription } from "./subscription.ts";

export interface GroupMember {
  id: string;
  status: Buffer;
  /** When it joined, in milliseconds since 1970. */
  sinceMs: number;
}

/** Who is in a group, each with a status. */
export class Group extends Recipe {
  /** Joins, in place of any member with the same id. */
  join(id: string, status: Data = "", options?: CallOptions): Promise<Membership> {
    return this.hold(Membership, "group.join", { id, status }, options);
  }

  /** Replaces a member's status, whoever joined as it. */
  update(id: string, status: Data, options?: CallOptions): Promise<void> {
    return this.call("group.update", { id, status }, options);
  }

  /** All members, in order of id. */
  members(options?: CallOptions): Promise<GroupMember[]> {
    return this.call("group.members", {}, options);
  }

  /** The present members, then each join, change and departure. */
  watch(options?: CallOptions): Promise<Subscription<Roster<GroupMember>>> {
    return this.updates("group.watch", options, followRoster<GroupMember>());
  }
}

/**
 * A place in a group, which is taken again after each expired session. It is lost only if someone
 * replaces or removes the member, or the client is closed.
 */
export class Membership extends Hold {
  /** Replaces the status, now and in later sessions. */
  update(status: Data, options?: CallOptions): Promise<void> {
    return this.call("hold.updateStatus", { status }, options);
  }

  /** The same as `release`. */
  leave(options?: CallOptions): Promise<void> {
    return this.release(options);
  }
}

/** An ephemeral node that is made again whenever it is gone, until this is released. */
export class KeptNode implements AsyncDisposable {
  readonly #hold: Hold;

  /** @internal */
  constructor(connection: Connection, granted: Granted<unknown>) {
    this.#hold = new Hold(connection, granted);
  }

  /** Replaces the data, now and whenever the node is made again. */
  set(data: Data, options?: CallOptions): Promise<void> {
    return this.#hold.call("hold.setData", { data }, options);
  }

  /** Deletes the node, and waits for the server to confirm. */
  release(options?: CallOptions): Promise<void> {
    return this.#hold.release(options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }
}
