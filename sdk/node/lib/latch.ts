import { type Claimant, LockGuard } from "./lock.ts";
import type { CallOptions, WaitOptions } from "./options.ts";
import { Recipe } from "./recipe.ts";
import type { Subscription } from "./subscription.ts";
import type { Ticket } from "./ticket.ts";

/** A term as leader. Releasing it resigns. */
export type Leadership = LockGuard;

export interface CampaignOptions extends WaitOptions {
  /** If the session expires while it leads, nobody leads for this many milliseconds. */
  delay?: number | undefined;
}

/** An election. The candidate that came first leads. */
export class Latch extends Recipe {
  /** Stands as `id`, and waits until elected. */
  campaign(id: string, options?: CampaignOptions): Promise<Leadership> {
    return this.hold(LockGuard, "latch.campaign", { id }, options);
  }

  /** As `campaign`, but resolves as soon as it is a candidate. */
  stand(id: string, options?: CampaignOptions): Promise<Ticket<Leadership>> {
    return this.ticket(LockGuard, "latch.campaign", { id }, options);
  }

  /** Makes the candidate `to` the next leader. The present one hears of it by `asked()`, and must resign. */
  handOver(to: string, options?: CallOptions): Promise<void> {
    return this.call("latch.handOver", { to }, options);
  }

  /** The leader, if there is a candidate. Its label is its id, and its token names its term. */
  leader(options?: CallOptions): Promise<Claimant | undefined> {
    return this.call("latch.leader", {}, options);
  }

  /** The first 10,000 candidates in order, the leader first. */
  participants(options?: CallOptions): Promise<Claimant[]> {
    return this.call("latch.participants", {}, options);
  }

  /** The present leader, then each change of leader. */
  observe(options?: CallOptions): Promise<Subscription<Claimant | undefined>> {
    return this.updates("latch.observe", options);
  }
}
