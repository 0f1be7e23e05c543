import { type Check, type CheckFunction, asCheck, followRuns } from "./check.ts";
import type { Connection } from "./connection.ts";
import { abortable } from "./executor.ts";
import { closedError } from "./failure.ts";
import { type Granted, Guard, Hold } from "./hold.ts";
import type { Handle } from "./native.ts";
import { type AclOptions, type CallOptions, signalOf } from "./options.ts";
import { Recipe } from "./recipe.ts";
import { type Roster, followRoster } from "./roster.ts";
import type { Subscription } from "./subscription.ts";

export interface ServiceOptions extends AclOptions {
  /** Lists, watches and picks only instances that have all this metadata. */
  matching?: Record<string, string> | undefined;
  /**
   * This program's zone. What it registers is in that zone, and it is given the zone's instances while one
   * of them is healthy and does not drain, and otherwise those of all zones.
   */
  zone?: string | undefined;
  /** Lists and watches unhealthy instances too, each with its reason. */
  includeUnhealthy?: boolean | undefined;
}

export interface RegisterOptions extends CallOptions {
  /** The instance gets traffic only while this passes. Registering does not wait for the first pass. */
  check?: Check | CheckFunction | undefined;
}

/** An instance as its provider describes it. */
export interface InstanceInit {
  /** `host:port` */
  address: string;
  /** Unique within its service. The default is the address. */
  id?: string | undefined;
  metadata?: Record<string, string> | undefined;
  /** Its share of the load. The default is 1. */
  weight?: number | undefined;
}

/** An instance as the registry has it. */
export interface Instance {
  id: string;
  address: string;
  metadata: Record<string, string>;
  weight: number;
  /** From `instances()`: the picks that it carries now, plus the load that it last reported. */
  load: number;
  /** It belongs to no session. */
  persistent: boolean;
  /** It should get no new work. */
  draining: boolean;
  /** Why its check fails, or empty. Only a service with `includeUnhealthy` shows such instances. */
  unhealthy: string;
}

/** Where the instances of a service are. */
export class Service extends Recipe {
  /** Registers an instance, or just a `host:port`, in place of any with the same id. */
  async register(instance: string | InstanceInit, options?: RegisterOptions): Promise<Registration> {
    if (options?.check === undefined) {
      return await this.hold(Registration, "service.register", { instance }, options);
    }
    const { check, ...rest } = options;
    const { run, ...timing } = asCheck(check);
    const { granted, runs } = await this.call<{ granted: Granted<string>; runs: Handle }>(
      "service.registerChecked",
      { instance, timing },
      rest,
    );
    followRuns(runs, run, timing.timeout);
    return new Registration(this.connection, granted);
  }

  /** Registers an instance that stays until it is deregistered, and gives its id. */
  registerPersistent(instance: string | InstanceInit, options?: CallOptions): Promise<string> {
    return this.call("service.registerPersistent", { instance }, options);
  }

  /** Replaces the address, metadata and weight of the instance with the same id. */
  update(instance: InstanceInit, options?: CallOptions): Promise<void> {
    return this.call("service.update", { instance }, options);
  }

  /** Stops new work for an instance, also if it registers again. It stays listed, and its picks run on. */
  drain(id: string, options?: CallOptions): Promise<void> {
    return this.call("service.drain", { id }, options);
  }

  /** Gives an instance that drains work again. */
  undrain(id: string, options?: CallOptions): Promise<void> {
    return this.call("service.undrain", { id }, options);
  }

  /** Removes an instance, whoever registered it. */
  deregister(id: string, options?: CallOptions): Promise<void> {
    return this.call("service.deregister", { id }, options);
  }

  /** The healthy instances in order of id, each with its present load. */
  instances(options?: CallOptions): Promise<Instance[]> {
    return this.call("service.instances", {}, options);
  }

  /** The present instances, then each change. */
  watch(options?: CallOptions): Promise<Subscription<Roster<Instance>>> {
    return this.updates("service.watch", options, followRoster<Instance>());
  }

  /** Resolves once the cache has the present instances. The signal also stops it later. */
  async cache(options?: CallOptions): Promise<ServiceCache> {
    const updates = await this.watch(options);
    return new ServiceCache(updates, (await updates.next()).value?.all ?? new Map());
  }

  /** Picks the instance with the least load for its weight, or fails with `NoInstanceError`. */
  pick(options?: CallOptions): Promise<InstancePick> {
    return this.hold(InstancePick, "service.pick", {}, options);
  }

  /** Tells of load that an instance has beside its picks. It counts until the next report. */
  reportLoad(id: string, load: number, options?: CallOptions): Promise<void> {
    return this.call("service.reportLoad", { id, load }, options);
  }
}

/**
 * An instance that is registered again after each expired session. It is lost only if someone replaces
 * or removes the instance, or the client is closed.
 */
export class Registration extends Hold {
  /** The instance's id within its service. */
  readonly id: string;

  /** @internal */
  constructor(connection: Connection, granted: Granted<string>) {
    super(connection, granted);
    this.id = granted.grant;
  }

  /** Replaces the instance's address, metadata and weight, now and in later sessions. */
  update(instance: string | InstanceInit, options?: CallOptions): Promise<void> {
    return this.call("hold.updateInstance", { instance }, options);
  }

  /** Stops new work for the instance, in later sessions too. The drain ends with this registration. */
  drain(options?: CallOptions): Promise<void> {
    return this.call("hold.drain", undefined, options);
  }

  /** Tells the balancer of load that the instance has beside its picks, until the next report. */
  reportLoad(load: number, options?: CallOptions): Promise<void> {
    return this.call("hold.reportLoad", { load }, options);
  }
}

/** One unit of load on an instance. Releasing it takes the load off. */
export class InstancePick extends Guard {
  readonly instance: Instance;

  /** @internal */
  constructor(connection: Connection, granted: Granted<Instance>) {
    super(connection, granted);
    this.instance = granted.grant;
  }
}

/** A service's instances, kept up to date in the background. Through an outage it has the last good list. */
export class ServiceCache implements Disposable {
  readonly #updates: Subscription<Roster<Instance>>;
  #instances: ReadonlyMap<string, Instance>;
  /** It stays resolved until `changed` has told of that. */
  #change = Promise.withResolvers<void>();
  #isClosed = false;

  /** @internal */
  constructor(updates: Subscription<Roster<Instance>>, first: ReadonlyMap<string, Instance>) {
    this.#updates = updates;
    this.#instances = first;
    updates.follow(
      ({ all }) => {
        this.#instances = all;
        this.#change.resolve();
      },
      (why) => process.emitWarning(`a service's list is no longer kept up to date: ${why}`, "LatchdWarning"),
    );
  }

  /** By id. It never waits. */
  instances(): ReadonlyMap<string, Instance> {
    return this.#instances;
  }

  /** Waits until the instances have changed since it last resolved. It throws once the cache is closed. */
  async changed(options?: CallOptions): Promise<void> {
    const change = this.#change;
    await abortable(change.promise, signalOf(options));
    if (this.#isClosed) throw closedError("cache");
    if (change === this.#change) this.#change = Promise.withResolvers();
  }

  /** Stops following the service. */
  close(): void {
    this.#isClosed = true;
    this.#change.resolve();
    this.#updates.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
