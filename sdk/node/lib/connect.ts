import { Client } from "./client.ts";
import { Connection } from "./connection.ts";
import { call } from "./executor.ts";
import type { Acl, CallOptions } from "./options.ts";

/** An option that is not given is read from its variable, if it has one. Times are in milliseconds. */
export interface ConnectOptions extends CallOptions {
  /** How long holds outlive a silent client: 10 s by default. `LATCHD_SESSION_TIMEOUT`. */
  sessionTimeout?: number | undefined;
  /** How long to look for a member: 5 s by default. `LATCHD_CONNECT_TIMEOUT`. */
  connectTimeout?: number | undefined;
  /** Does not move to members that the servers name, as behind a proxy. `LATCHD_ONLY_GIVEN_SERVERS`. */
  onlyGivenServers?: boolean | undefined;
  /** Logs in as each of these. `LATCHD_AUTH` has one, as `user:password`. */
  logins?: readonly (readonly [user: string, password: string])[] | undefined;
  /** Turns TLS on: a PEM file of the authorities to trust. `LATCHD_CACERT`. */
  cacert?: string | undefined;
  /** A PEM file of the client's certificate, for mutual TLS. `LATCHD_CERT`. */
  cert?: string | undefined;
  /** A PEM file of that certificate's key, unless `cert` has it too. `LATCHD_KEY`. */
  key?: string | undefined;
  /** The name in the members' certificates, if it is not their host. `LATCHD_SERVER_NAME`. */
  serverName?: string | undefined;
  /** The ACL of all that the client and its recipes create: open by default. */
  defaultAcl?: Acl | undefined;
  /** Tries the servers in the order given, rather than at random. */
  inOrder?: boolean | undefined;
  /** Opens no session, so connecting costs the cluster no write. The client then cannot hold anything. */
  withoutSession?: boolean | undefined;
  /** Gives a client even if no member serves, so that a subscriber can start from its `cacheFile`. */
  allowOffline?: boolean | undefined;
}

/** Connects to one of the members that `LATCHD_SERVER` names, or else to `127.0.0.1:2181`. */
export function connect(options?: ConnectOptions): Promise<Client>;
/** Connects to one of `servers`, given as `host:port,host:port` or as an array. */
export function connect(
  servers: string | readonly string[] | undefined,
  options?: ConnectOptions,
): Promise<Client>;
export async function connect(first?: unknown, options?: ConnectOptions): Promise<Client> {
  let servers = Array.isArray(first) ? first.join() : first;
  if (typeof servers === "object" && servers !== null && options === undefined) {
    options = servers;
    servers = undefined;
  }
  const variables = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => name.startsWith("LATCHD_")),
  );
  return new Client(new Connection(await call(undefined, "connect", { servers, variables }, options)));
}
