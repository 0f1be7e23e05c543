import type { Connection } from "./connection.ts";
import { type Acl, type CallOptions, type Data, type Fence, merged } from "./options.ts";
import type { CreateOptions, DeleteOptions, SetOptions, Stat } from "./znode.ts";

export interface Committed {
  /** One for each step but `checkHeld`. A create gives its path, and deletes and checks give no stat. */
  results: { path: string | undefined; stat: Stat | undefined }[];
  zxid: bigint;
}

/** Several writes that apply together or not at all. Each step copies its data, and `commit` sends them. */
export class Transaction {
  readonly #connection: Connection;
  readonly #steps: object[] = [];

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Creates a node. */
  create(path: string, data: Data | null = "", options?: Omit<CreateOptions, "signal">): this {
    return this.#add(merged({ step: "create", path, data }, options));
  }

  /** Replaces a node's data. */
  set(path: string, data: Data, options?: Omit<SetOptions, "signal">): this {
    return this.#add(merged({ step: "set", path, data }, options));
  }

  /** Deletes a node. */
  delete(path: string, options?: Omit<DeleteOptions, "signal">): this {
    return this.#add(merged({ step: "delete", path }, options));
  }

  /** Replaces a node's ACL. */
  setAcl(path: string, acl: Acl, options?: Omit<SetOptions, "signal">): this {
    return this.#add(merged({ step: "setAcl", path, acl }, options));
  }

  /** Fails the transaction unless the node exists. */
  checkExists(path: string): this {
    return this.#add({ step: "checkExists", path });
  }

  /** Fails the transaction unless the node has this version. */
  checkVersion(path: string, version: number): this {
    return this.#add({ step: "checkVersion", path, version });
  }

  /** Fails the transaction if the node exists. */
  checkAbsent(path: string): this {
    return this.#add({ step: "checkAbsent", path });
  }

  /** Fails the transaction unless that lock or leadership is still held. */
  checkHeld(fence: Fence): this {
    return this.#add(merged({ step: "checkHeld", fence }));
  }

  /** Sends the steps as one write. */
  commit(options?: CallOptions): Promise<Committed> {
    return this.#connection.call("tree.transaction", { steps: this.#steps }, options);
  }

  #add(step: object): this {
    this.#steps.push(step);
    return this;
  }
}
