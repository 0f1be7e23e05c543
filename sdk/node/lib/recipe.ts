import type { Connection, HoldClass } from "./connection.ts";
import type { CallOptions } from "./options.ts";
import type { Subscription } from "./subscription.ts";
import type { Ticket } from "./ticket.ts";

/** Names a recipe's path and settings in each of its calls. It holds nothing, so it needs no closing. */
export class Recipe {
  readonly #connection: Connection;
  readonly #settings: object;

  /** @internal */
  constructor(connection: Connection, settings: object) {
    this.#connection = connection;
    this.#settings = settings;
  }

  /** @internal */
  protected get connection(): Connection {
    return this.#connection;
  }

  /** @internal */
  protected call<T = void>(name: string, args: object, options?: CallOptions): Promise<T> {
    return this.#connection.call(name, { ...this.#settings, ...args }, options);
  }

  /** @internal */
  protected hold<H, G>(
    Class: HoldClass<H, G>,
    name: string,
    args: object,
    options?: CallOptions,
  ): Promise<H> {
    return this.#connection.hold(Class, name, { ...this.#settings, ...args }, options);
  }

  /** @internal */
  protected ticket<H, G>(
    Class: HoldClass<H, G>,
    name: string,
    args: object,
    options?: CallOptions,
  ): Promise<Ticket<H>> {
    return this.#connection.ticket(Class, name, { ...this.#settings, ...args }, options);
  }

  /** @internal */
  protected updates<T>(
    name: string,
    options?: CallOptions,
    fold?: (update: never) => T,
  ): Promise<Subscription<T>> {
    return this.#connection.subscribe(name, this.#settings, options, fold);
  }
}
