/// <reference types="node" preserve="true" />

export { type ConnectOptions, connect } from "./connect.ts";
export * from "./errors.ts";

export { Barrier, DoubleBarrier, Round, Waiting } from "./barrier.ts";
export type { Check, CheckFunction } from "./check.ts";
export { Client } from "./client.ts";
export * from "./config.ts";
export * from "./counter.ts";
export * from "./group.ts";
export { Guard, Hold, type HoldState } from "./hold.ts";
export * from "./latch.ts";
export * from "./lock.ts";
export type {
  Acl,
  AclOptions,
  CallOptions,
  Data,
  Fence,
  ReadOptions,
  WaitOptions,
  WriteOptions,
} from "./options.ts";
export * from "./queue.ts";
export type { Roster } from "./roster.ts";
export * from "./service.ts";
export { Subscription } from "./subscription.ts";
export { Ticket } from "./ticket.ts";
export * from "./transaction.ts";
export * from "./tree-cache.ts";
export { WatchOnce } from "./watch-once.ts";
export type * from "./znode.ts";
