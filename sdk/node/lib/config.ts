import type { LatchdError } from "./errors.ts";
import { toError } from "./failure.ts";
import type { Failure } from "./native.ts";
import type { AclOptions, CallOptions, Data, ReadOptions, WriteOptions } from "./options.ts";
import { Recipe } from "./recipe.ts";
import type { Subscription } from "./subscription.ts";

export interface Revision {
  /** Counts from 1. */
  revision: number;
  value: Buffer;
  zxid: bigint;
  /** In milliseconds since 1970. */
  publishedMs: number;
  /** It is a gray release, and has the number that it will get if it is promoted. */
  gray: boolean;
}

export interface ConfigUpdate {
  /** Undefined while the name has no value. */
  current: Revision | undefined;
  /** Revisions before this one may have been missed. */
  gap: boolean;
}

/** Who gets a gray release: `percent` of the subscribers that have all these labels. */
export interface Audience {
  percent: number;
  labels?: Record<string, string> | undefined;
}

export interface Subscriber {
  id: string;
  labels: Record<string, string>;
  /** Its IP address. */
  address: string;
  /** What it was last sent, or 0 while the name has no value. */
  revision: number;
  gray: boolean;
}

export interface RevisionOptions extends WriteOptions {
  /** Writes only if this is the present revision. 0 means that there is no value yet. */
  ifRevision?: number | undefined;
}

export interface GetConfigOptions extends ReadOptions {
  /** Reads an earlier revision that the history still has. */
  revision?: number | undefined;
}

export interface SubscribeOptions extends CallOptions {
  /** Decides this subscriber's lot in a gray release. The default is a random one. */
  subscriberId?: string | undefined;
  /** By which a gray release can choose this subscriber. */
  labels?: Record<string, string> | undefined;
}

/** A named value with a history. */
export class Config extends Recipe {
  /** Publishes a value, and gives its revision. */
  publish(value: Data, options?: RevisionOptions & AclOptions): Promise<number> {
    return this.call("config.publish", { value }, options);
  }

  /** Reads the present value. */
  get(options?: GetConfigOptions): Promise<Revision> {
    return this.call("config.get", {}, options);
  }

  /** The revisions that are kept, oldest first, ending with the present one. */
  history(options?: CallOptions): Promise<Revision[]> {
    return this.call("config.history", {}, options);
  }

  /** Publishes the value of an earlier revision again, and gives the new revision. */
  rollback(revision: number, options?: RevisionOptions): Promise<number> {
    return this.call("config.rollback", { revision }, options);
  }

  /** Deletes the value and its history. Names below it stay. */
  delete(options?: RevisionOptions): Promise<void> {
    return this.call("config.delete", {}, options);
  }

  /** The present value, then each change. */
  subscribe(options?: SubscribeOptions): Promise<Subscription<ConfigUpdate>> {
    return this.updates("config.subscribe", options);
  }

  /** Gives a value to some subscribers only. Any new revision ends the release. */
  startGray(value: Data, audience: Audience, options?: WriteOptions): Promise<void> {
    return this.call("config.startGray", { value, audience }, options);
  }

  /** The gray release that is under way, if there is one. */
  gray(options?: CallOptions): Promise<{ revision: Revision; audience: Audience } | undefined> {
    return this.call("config.gray", {}, options);
  }

  /** Publishes the gray value to all, and gives its revision. */
  promoteGray(options?: WriteOptions): Promise<number> {
    return this.call("config.promoteGray", {}, options);
  }

  /** Sends those who have the gray value the published one again. */
  abortGray(options?: WriteOptions): Promise<void> {
    return this.call("config.abortGray", {}, options);
  }

  /** By the id of each member: its subscribers, or why it did not answer. */
  async subscribers(options?: CallOptions): Promise<Map<bigint, Subscriber[] | LatchdError>> {
    type Answer = { member: bigint; subscribers: Subscriber[]; failure?: Failure };
    const answers = await this.call<Answer[]>("config.subscribers", {}, options);
    return new Map(
      answers.map(({ member, subscribers, failure }) => [member, failure ? toError(failure) : subscribers]),
    );
  }
}
