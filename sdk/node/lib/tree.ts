import type { Connection } from "./connection.ts";
import { KeptNode } from "./group.ts";
import type { Acl, CallOptions, Data, ReadOptions } from "./options.ts";
import type { Subscription } from "./subscription.ts";
import { Transaction } from "./transaction.ts";
import { TreeCache } from "./tree-cache.ts";
import { WatchOnce, type WatchedOnce } from "./watch-once.ts";
import type * as znode from "./znode.ts";

/** The part of a client that reads, writes and watches znodes. */
export class Tree {
  readonly #connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Creates a node: a persistent one, unless an option says otherwise. */
  create(path: string, data: Data | null = "", options?: znode.CreateOptions): Promise<znode.Created> {
    return this.#connection.call("tree.create", { path, data }, options);
  }

  /** Reads a node's data and metadata. */
  get(path: string, options?: ReadOptions): Promise<znode.Znode> {
    return this.#connection.call("tree.get", { path }, options);
  }

  /** Reads a node's metadata, or gives undefined if there is no such node. */
  exists(path: string, options?: ReadOptions): Promise<znode.Stat | undefined> {
    return this.#connection.call("tree.exists", { path }, options);
  }

  /** Replaces a node's data. */
  set(path: string, data: Data, options?: znode.SetOptions): Promise<znode.Stat> {
    return this.#connection.call("tree.set", { path, data }, options);
  }

  /** Deletes a node. */
  delete(path: string, options?: znode.DeleteOptions): Promise<void> {
    return this.#connection.call("tree.delete", { path }, options);
  }

  /** Deletes a node and everything below: in parts, which others can see, if one write cannot do it. */
  deleteInParts(path: string, options?: CallOptions): Promise<void> {
    return this.#connection.call("tree.deleteInParts", { path }, options);
  }

  /** Reads one page of a node's children. */
  list(path: string, options?: znode.ListOptions): Promise<znode.Listing> {
    return this.#connection.call("tree.list", { path }, options);
  }

  /** The names of all of a node's children, in order, however many pages they take. */
  children(path: string, options?: CallOptions): Promise<string[]> {
    return this.#connection.call("tree.children", { path }, options);
  }

  /** Reads a node's ACL and metadata. */
  getAcl(path: string, options?: ReadOptions): Promise<{ acl: Acl; stat: znode.Stat }> {
    return this.#connection.call("tree.getAcl", { path }, options);
  }

  /** Replaces a node's ACL. */
  setAcl(path: string, acl: Acl, options?: znode.SetOptions): Promise<znode.Stat> {
    return this.#connection.call("tree.setAcl", { path, acl }, options);
  }

  /** Waits until the member has every write acknowledged so far, and gives its zxid. */
  sync(options?: CallOptions): Promise<bigint> {
    return this.#connection.call("tree.sync", undefined, options);
  }

  /** Starts an empty transaction. */
  transaction(): Transaction {
    return new Transaction(this.#connection);
  }

  /** Watches a node, which need not exist: its state, then every change with its data. */
  watch(path: string, options?: znode.WatchOptions): Promise<Subscription<znode.Changes>> {
    return this.#connection.subscribe("tree.watch", { path }, options);
  }

  /** Reads a node, and watches once for it to be created, changed or deleted. */
  async watchOnce(path: string, options?: CallOptions): Promise<WatchOnce> {
    return new WatchOnce(await this.#connection.call("tree.watchOnce", { path }, options), options?.signal);
  }

  /** Lists a node's children, and watches once for one to come or go. */
  async watchChildrenOnce(path: string, options?: CallOptions): Promise<WatchOnce> {
    const watched = await this.#connection.call<WatchedOnce>("tree.watchChildrenOnce", { path }, options);
    return new WatchOnce(watched, options?.signal);
  }

  /** Caches the node at `path`, which need not exist, and all below it. Resolves once the cache is full. */
  async treeCache(path: string, options?: CallOptions): Promise<TreeCache> {
    return new TreeCache(await this.#connection.call("tree.cache", { path }, options));
  }

  /** Creates an ephemeral node, in place of any that is there, and keeps it present. */
  keepNode(path: string, data: Data = "", options?: CallOptions): Promise<KeptNode> {
    return this.#connection.hold(KeptNode, "tree.keepNode", { path, data }, options);
  }
}
