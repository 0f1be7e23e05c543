import { abortable, call, callRegardless } from "./executor.ts";
import { closedError } from "./failure.ts";
import type { Granted, Hold } from "./hold.ts";
import { interruptible } from "./interrupt.ts";
import type { Handle } from "./native.ts";
import { type CallOptions, anySignalOf } from "./options.ts";
import { Subscription } from "./subscription.ts";
import { Ticket } from "./ticket.ts";

export type HoldClass<H, G> = new (connection: Connection, granted: Granted<G>) => H;

/** With each connection's `holds`, this keeps the garbage collector from releasing a lock. */
const open = new Set<Connection>();

/** What a client and its recipes share: the three shapes of call, and the holds that are not released. */
export class Connection {
  readonly handle: Handle;
  readonly holds = new Set<Hold>();
  #closed: Promise<unknown> | undefined;

  constructor(handle: Handle) {
    this.handle = handle;
    open.add(this);
  }

  call<T = void>(name: string, args?: object, options?: CallOptions): Promise<T> {
    return call(this.handle, name, args, options);
  }

  async hold<H, G>(Class: HoldClass<H, G>, name: string, args: object, options?: CallOptions): Promise<H> {
    using _wait = interruptible();
    return new Class(this, await this.call(name, args, options));
  }

  async tryHold<H, G>(
    Class: HoldClass<H, G>,
    name: string,
    args: object,
    options?: CallOptions,
  ): Promise<H | undefined> {
    const granted = await this.call<Granted<G> | undefined>(name, { ...args, onlyTry: true }, options);
    return granted && new Class(this, granted);
  }

  async ticket<H, G>(
    Class: HoldClass<H, G>,
    name: string,
    args: object,
    options?: CallOptions,
  ): Promise<Ticket<H>> {
    using _wait = interruptible();
    const handle = await this.call<Handle>(name, { ...args, onlyQueue: true }, options);
    return new Ticket(handle, (granted) => new Class(this, granted));
  }

  async subscribe<T>(
    name: string,
    args: object,
    options?: CallOptions,
    fold?: (update: never) => T,
  ): Promise<Subscription<T>> {
    return new Subscription(await this.call(name, args, options), options?.signal, fold);
  }

  async close(options?: CallOptions): Promise<void> {
    const signal = anySignalOf(options);
    if (!open.delete(this)) return void (await abortable(Promise.resolve(this.#closed), signal));
    // Holders hear of it before the server does.
    const closed = closedError("client");
    for (const hold of this.holds) hold.lose(closed);
    const closing = callRegardless(this.handle, "client.close", signal);
    this.#closed = closing.catch(() => {});
    await closing;
  }
}
