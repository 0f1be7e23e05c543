// Each command of the protocol, as a call of the SDK. Each is given what `on` names, and its arguments.

import { once } from "node:events";
import { readFile } from "node:fs/promises";

import { connect } from "latchd";

/** How the updates of each subscription are reported. */
const views = new WeakMap();

const text = (data) => data?.toString() ?? null;
const byId = (entries, view) => Object.fromEntries(entries.map((entry) => [entry.id, view(entry)]));
const lockOptions = ({ owner, wait_ms, signal }) => ({ owner, wait: wait_ms, signal });
const claim = (make) => ({ make, result: ({ token, node }) => ({ token, node }) });
const hold = (make) => ({ make });
const serviceOf = (client, { service, zone, include_unhealthy }) =>
  client.service(service, { zone, includeUnhealthy: include_unhealthy });

function checkOf(file) {
  const run = async () => {
    const word = await readFile(file, "utf8");
    if (word === "hang") await new Promise(() => {});
    if (word !== "pass") throw new Error(word);
  };
  return file && { run, interval: 50, failures: 2, passes: 2 };
}

function subscription(subscribe, view) {
  const make = async (client, args) => {
    const updates = await subscribe(client, args);
    views.set(updates, view);
    return updates;
  };
  return { make };
}

function apply(update) {
  const data = text(update.current.value);
  if (data.startsWith("bad")) update.reject(data);
  else update.acknowledge();
  return { revision: update.current.revision, data, stale: update.stale || undefined };
}

/** The commands whose result is kept for later ones. */
export const makers = {
  connect: {
    make: (_, args) =>
      connect(args.servers, {
        onlyGivenServers: args.only_given_servers,
        allowOffline: args.allow_offline,
        logins: args.logins,
        sessionTimeout: args.session_timeout_ms,
        connectTimeout: args.connect_timeout_ms,
        cacert: args.cacert,
        cert: args.cert,
        key: args.key,
        serverName: args.server_name,
        signal: args.signal,
      }),
    result: (client) => ({ session_timeout_ms: client.sessionTimeout }),
  },
  tree_cache: { make: (client, { path, signal }) => client.treeCache(path, { signal }) },

  lock: claim((client, args) => client[args.try ? "tryLock" : "lock"](args.path, lockOptions(args))),
  request_lock: hold((client, { path, signal }) => client.requestLock(path, { signal })),
  granted: claim((ticket, { signal }) => ticket.granted({ signal })),
  read_lock: claim((client, args) => client.readLock(args.path, lockOptions(args))),
  write_lock: claim((client, args) => client.writeLock(args.path, lockOptions(args))),
  campaign: claim((client, { path, name, signal }) => client.latch(path).campaign(name, { signal })),
  downgrade: claim((held, { signal }) => held.downgrade({ signal })),
  semaphore: hold((client, { path, size, permits, wait_ms, signal }) =>
    client.semaphore(path, size, { permits, wait: wait_ms, signal }),
  ),
  multi_lock: hold((client, args) => client.multiLock(args.paths, lockOptions(args))),
  enter: hold((client, { path, size, wait_ms, signal }) =>
    client.doubleBarrier(path, size).enter({ wait: wait_ms, signal }),
  ),
  take: {
    make: (client, { path, wait_ms, signal }) => client.queue(path).take({ wait: wait_ms, signal }),
    result: ({ data, returns }) => ({ data: text(data), returns }),
  },
  pick: {
    make: (client, { signal, ...args }) => serviceOf(client, args).pick({ signal }),
    result: (pick) => pick.instance.id,
  },
  register: hold((client, { name, address, check, signal, ...args }) =>
    serviceOf(client, args).register({ id: name, address }, { signal, check: checkOf(check) }),
  ),
  join: hold((client, { path, name, data, signal }) => client.group(path).join(name, data, { signal })),
  keep_node: hold((client, { path, data, signal }) => client.keepNode(path, data, { signal })),

  watch: subscription(
    (client, { path, recursive, signal }) => client.watch(path, { recursive, signal }),
    ({ reset, events }) => ({
      reset,
      events: events.map(({ kind, path, data }) => ({ kind: kind.toUpperCase(), path, data: text(data) })),
    }),
  ),
  observe: subscription(
    (client, { path, signal }) => client.latch(path).observe({ signal }),
    (leader) => leader?.label,
  ),
  subscribe: subscription(
    (client, { name, subscriber_id, cache_file, signal }) =>
      client.config(name).subscribe({ subscriberId: subscriber_id, cacheFile: cache_file, signal }),
    (update) => update.current && apply(update),
  ),
  watch_service: subscription(
    (client, { signal, ...args }) => serviceOf(client, args).watch({ signal }),
    ({ all }) => [...all.keys()].sort(),
  ),
};

const steps = {
  create: (transaction, { path, data }) => transaction.create(path, data),
  set: (transaction, { path, data }) => transaction.set(path, data),
  delete: (transaction, { path }) => transaction.delete(path),
  check_version: (transaction, { path, version }) => transaction.checkVersion(path, version),
};

export const operations = {
  close: (client) => client.close(),
  block: (_, { ms }) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  next: async (updates, { signal }) => views.get(updates)((await updates.next({ signal })).value),

  async create(client, { path, data, ephemeral, sequential, parents, creator_only, signal }) {
    const acl = creator_only ? "creator-only" : undefined;
    return (await client.create(path, data, { ephemeral, sequential, parents, acl, signal })).path;
  },
  async get(client, { path, signal }) {
    const { data, stat } = await client.get(path, { signal });
    return { data: text(data), version: stat.version };
  },
  exists: async (client, { path, signal }) => (await client.exists(path, { signal })) !== undefined,
  set: async (client, { path, data, version, fence, signal }) =>
    (await client.set(path, data, { version, fence, signal })).version,
  delete: (client, { path, version, recursive, signal }) =>
    client.delete(path, { version, recursive, signal }),
  children: (client, { path, signal }) => client.children(path, { signal }),
  transaction(client, args) {
    const transaction = client.transaction();
    if (args.fence) transaction.checkHeld(args.fence);
    for (const step of args.steps) steps[step.op](transaction, step);
    return transaction.commit({ signal: args.signal });
  },
  delete_in_parts: (client, { path, signal }) => client.deleteInParts(path, { signal }),
  async pipeline(client, args) {
    const send = ({ op, path, data }) =>
      op === "set" ? client.set(path, data) : client.setAcl(path, "read-only");
    return (await Promise.allSettled(args.steps.map(send))).map(({ reason }) => reason?.reason ?? null);
  },
  cached: (cache, { path }) => text(cache.get(path)?.data),

  state: (held) => held.state,
  async release(held) {
    await using _leaving = held;
  },
  acknowledge: (item, { signal }) => item.acknowledge({ signal }),
  leave: (round, { signal }) => round.leave({ signal }),
  update: (membership, { data, signal }) => membership.update(data, { signal }),
  set_data: (node, { data, signal }) => node.set(data, { signal }),
  is_waiting: (ticket) => ticket.isWaiting,
  withdraw: (ticket) => ticket.close(),

  async inspect(client, { path, signal }) {
    const { holderCount, waiterCount } = await client.inspectLock(path, { signal });
    return { holders: holderCount, waiters: waiterCount };
  },
  ask_to_release: (client, { path, signal }) => client.askToRelease(path, { signal }),
  leader: async (client, { path, signal }) => (await client.latch(path).leader({ signal }))?.label,
  lead_in_turns(client, { path, name, signal }) {
    let terms = 0;
    const term = async (leadership) => {
      if (++terms > 1) return true;
      await once(leadership.signal, "abort", { signal });
    };
    return client.leadInTurns(path, name, term, { signal });
  },
  barrier_set: (client, { path, signal }) => client.barrier(path).set({ signal }),
  barrier_remove: (client, { path, signal }) => client.barrier(path).remove({ signal }),
  barrier_wait: (client, { path, signal }) => client.barrier(path).wait({ signal }),
  put: (client, { path, data, priority, signal }) => client.queue(path).put(data, { priority, signal }),
  pop: async (client, { path, signal }) => text((await client.queue(path).pop({ signal }))?.data),
  counter_add: (client, { path, delta, signal }) => client.counter(path).add(BigInt(delta), { signal }),
  counter_get: (client, { path, signal }) => client.counter(path).get({ signal }),
  reserve_ids: async (client, { path, count, signal }) =>
    (await client.reserveIds(path, count, { signal })).first,
  members: async (client, { path, signal }) =>
    byId(await client.group(path).members({ signal }), ({ status }) => text(status)),
  publish: (client, { name, data, if_revision, message, signal }) =>
    client.config(name).publish(data, { ifRevision: if_revision, message, signal }),
  rollback: (client, { name, revision, signal }) => client.config(name).rollback(revision, { signal }),
  start_gray: (client, { name, data }) => client.config(name).startGray(data, { percent: 100 }),
  history: async (client, { name }) =>
    (await client.config(name).history()).map(({ author, message }) => [author, message]),
  diff: (client, { name }) => client.config(name).diff(),
  set_schema: (client, { name, format, data }) => client.config(name).setSchema({ format, jsonSchema: data }),
  async schema(client, { name }) {
    const schema = await client.config(name).schema();
    return schema && [schema.format, schema.jsonSchema];
  },
  async subscribers(client, { name }) {
    const members = await client.config(name).subscribers();
    return byId([...members.values()].flat(), ({ applied, rejection }) => [applied, rejection]);
  },
  async wait_applied(client, { name, revision, wait_ms, signal }) {
    const [config, options] = [client.config(name), { wait: wait_ms, signal }];
    const rollout = await (revision
      ? config.waitApplied(revision, options)
      : config.waitGrayApplied(options));
    return [rollout.complete, rollout.applied, rollout.subscribers.map(({ id }) => id)];
  },
  instances: async (client, { signal, ...args }) =>
    byId(await serviceOf(client, args).instances({ signal }), ({ address, draining }) => ({
      address,
      draining,
    })),
  reasons: async (client, { signal, ...args }) =>
    byId(await serviceOf(client, args).instances({ signal }), ({ unhealthy }) => unhealthy),
  drain_own: (registration, { signal }) => registration.drain({ signal }),
  undrain: (client, { service, name, signal }) => client.service(service).undrain(name, { signal }),
  drain: (client, { service, name, signal }) => client.service(service).drain(name, { signal }),
};
