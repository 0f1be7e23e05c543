import type { AclOptions, CallOptions, ReadOptions, WriteOptions } from "./options.ts";

/** A znode's metadata, as in ZooKeeper. */
export interface Stat {
  /** The write that created the node. */
  czxid: bigint;
  /** The write that last changed its data. */
  mzxid: bigint;
  /** The write that last added or removed a child. */
  pzxid: bigint;
  /** When it was created, in milliseconds since 1970. */
  ctimeMs: number;
  /** When its data last changed, in milliseconds since 1970. */
  mtimeMs: number;
  /** How often its data has changed. */
  version: number;
  /** How often its children have changed. */
  cversion: number;
  /** How often its ACL has changed. */
  aversion: number;
  /** The session that owns an ephemeral node, else 0. */
  ephemeralOwner: bigint;
  dataLength: number;
  numChildren: number;
}

/** A znode as it was read. */
export interface Znode {
  /** Null is ZooKeeper's null, which differs from empty. */
  data: Buffer | null;
  stat: Stat;
}

/** A znode that was just made. */
export interface Created {
  /** With the suffix, if it is sequential. */
  path: string;
  stat: Stat;
}

/** One page of a node's children. */
export interface Listing {
  /** In order, and relative to the node. */
  names: string[];
  /** The `after` of the next page. Undefined on the last. */
  next: string | undefined;
  /** The node's own metadata. */
  stat: Stat;
}

/** A change to a znode. */
export interface TreeEvent {
  /** Only `watchChildrenOnce` gives `childrenChanged`. */
  kind: "created" | "changed" | "deleted" | "childrenChanged";
  path: string;
  /** Null for a deletion. */
  data: Buffer | null;
  /** Undefined for a deletion. */
  stat: Stat | undefined;
}

/** The events of one or more whole writes, or a whole fresh state. */
export interface Changes {
  /** Forget what you knew: `events` is the present state, as creations. */
  reset: boolean;
  /** In order. Nodes that the caller may not read are left out. */
  events: TreeEvent[];
  /** Everything up to here has been delivered. A watch's `after` resumes from it. */
  zxid: bigint;
}

export interface CreateOptions extends WriteOptions, AclOptions {
  /** The node goes when the session ends. */
  ephemeral?: boolean | undefined;
  /** The node goes soon after its last child does. */
  container?: boolean | undefined;
  /** The node goes once it has no children and has not been changed for this many milliseconds. */
  ttl?: number | undefined;
  /** Appends ten digits to the name, counted by the parent. */
  sequential?: boolean | undefined;
  /** Also creates missing parents. */
  parents?: boolean | undefined;
  /** Deleting the node then needs WRITE or DELETE on the node itself, as for a recipe's node. */
  guarded?: boolean | undefined;
}

export interface SetOptions extends WriteOptions {
  /** Writes only if the node has this version. For `setAcl`, it is the `aversion`. */
  version?: number | undefined;
}

export interface DeleteOptions extends SetOptions {
  /** Also deletes everything below, all or nothing. For more than 100,000 nodes, use `deleteInParts`. */
  recursive?: boolean | undefined;
}

export interface ListOptions extends ReadOptions {
  /** Lists all descendants, each parent before its children. */
  recursive?: boolean | undefined;
  /** The most names in the page, up to 10,000. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  after?: string | undefined;
}

export interface WatchOptions extends CallOptions {
  /** Also watches everything below the node. */
  recursive?: boolean | undefined;
  /** Starts with the changes since this zxid, or with a reset if the server no longer has them. */
  after?: bigint | undefined;
  /** Leaves the present state out: the first update has no events. */
  changesOnly?: boolean | undefined;
}
