import type { LatchdError } from "./errors.ts";
import { query } from "./executor.ts";
import { toError } from "./failure.ts";
import type { Failure, Handle } from "./native.ts";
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
  /** Whom the writer had logged in as, or else its IP address. */
  author: string;
  message: string;
}

/** @internal */
interface NativeUpdate {
  current: Revision | undefined;
  gap: boolean;
  stale: boolean;
  answerer: Handle;
}

/** What a subscriber hears. Answer each one, in order. */
export class ConfigUpdate {
  /** Undefined while the name has no value. */
  readonly current: Revision | undefined;
  /** Revisions before this one may have been missed. */
  readonly gap: boolean;
  /** It is from the cache file, since no member could be reached. The present value follows when one can. */
  readonly stale: boolean;
  readonly #answerer: Handle;

  /** @internal */
  constructor({ current, gap, stale, answerer }: NativeUpdate) {
    this.current = current;
    this.gap = gap;
    this.stale = stale;
    this.#answerer = answerer;
  }

  /** Says that the revision is applied. It returns at once, and the client sees to the delivery. */
  acknowledge(): void {
    query(this.#answerer, "update.acknowledge");
  }

  /** Says why the revision will not be applied. The cache file gets its earlier value back. */
  reject(reason: string): void {
    query(this.#answerer, "update.reject", { reason });
  }
}

/** What a config's values must be. */
export interface Schema {
  format: "json" | "yaml" | "toml";
  /** The text of a JSON Schema. With none, a value need only be well formed. */
  jsonSchema?: string | undefined;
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
  /** It has acknowledged that revision. */
  applied: boolean;
  /** Why it rejected that revision. Empty unless it did. */
  rejection: string;
  /** The revision that it last acknowledged, or 0. */
  lastApplied: number;
  member: bigint;
  /** Its connection has broken, and it still counts as live. */
  disconnected: boolean;
}

/** How far a revision has come. */
export interface Rollout {
  /** Every member answered, and every live subscriber has applied the revision. */
  complete: boolean;
  applied: number;
  remaining: number;
  /** Those that have not applied it, up to 1,000. */
  subscribers: Subscriber[];
  /** The ids of the members that did not answer for their subscribers. */
  unanswered: bigint[];
}

export interface RolloutOptions extends CallOptions {
  /** The longest wait, in milliseconds. With 0, it only looks. */
  wait: number;
}

export interface MessageOptions extends WriteOptions {
  /** Says why, in up to 1 KiB. It is kept with the revision. */
  message?: string | undefined;
}

export interface DiffOptions extends CallOptions {
  /** The old revision: by default the one before the new. */
  since?: number | undefined;
  /** The new revision: by default the present one. The number after that stands for the gray release. */
  upTo?: number | undefined;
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
  /** Keeps the last value that was not rejected, to start from while no member can be reached. */
  cacheFile?: string | undefined;
}

/** A named value with a history. */
export class Config extends Recipe {
  /** Publishes a value, and gives its revision. */
  publish(value: Data, options?: RevisionOptions & MessageOptions & AclOptions): Promise<number> {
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
  rollback(revision: number, options?: RevisionOptions & MessageOptions): Promise<number> {
    return this.call("config.rollback", { revision }, options);
  }

  /** Deletes the value, its history and its schema. Names below it stay. */
  delete(options?: RevisionOptions): Promise<void> {
    return this.call("config.delete", {}, options);
  }

  /** The present value, then each change. */
  subscribe(options?: SubscribeOptions): Promise<Subscription<ConfigUpdate>> {
    return this.updates("config.subscribe", options, (update: NativeUpdate) => new ConfigUpdate(update));
  }

  /** Gives a value to some subscribers only. Any new revision ends the release. */
  startGray(value: Data, audience: Audience, options?: MessageOptions): Promise<void> {
    return this.call("config.startGray", { value, audience }, options);
  }

  /** The gray release that is under way, if there is one. */
  gray(options?: CallOptions): Promise<{ revision: Revision; audience: Audience } | undefined> {
    return this.call("config.gray", {}, options);
  }

  /** Publishes the gray value to all, and gives its revision. */
  promoteGray(options?: MessageOptions): Promise<number> {
    return this.call("config.promoteGray", {}, options);
  }

  /** Sends those who have the gray value the published one again. */
  abortGray(options?: WriteOptions): Promise<void> {
    return this.call("config.abortGray", {}, options);
  }

  /** A unified diff of two revisions. It is empty if their values are equal. */
  diff(options?: DiffOptions): Promise<string> {
    return this.call("config.diff", {}, options);
  }

  /** Makes any later write of a value that does not fit fail. Null allows any value again. */
  setSchema(schema: Schema | null, options?: WriteOptions & AclOptions): Promise<void> {
    return this.call("config.setSchema", schema === null ? { format: "" } : schema, options);
  }

  /** What the values must be, if that is declared. */
  schema(options?: CallOptions): Promise<Schema | undefined> {
    return this.call("config.schema", {}, options);
  }

  /** Waits until every live subscriber has answered for the revision, or until the wait is over. */
  waitApplied(revision: number, options: RolloutOptions): Promise<Rollout> {
    return this.call("config.waitApplied", { revision }, options);
  }

  /** The same for the gray release and its audience. */
  waitGrayApplied(options: RolloutOptions): Promise<Rollout> {
    return this.call("config.waitGrayApplied", {}, options);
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
