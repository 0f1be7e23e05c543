// Lock cycles through one Node.js client: `load LIBRARY`. sdk_race.py describes its input and output.

import { createInterface } from "node:readline";
import { setImmediate, setTimeout } from "node:timers/promises";

// Each opens a session. Its `acquire` gives what has a `release`.
const libraries = {
  async latchd(host) {
    const { connect } = await import("latchd");
    const client = await connect(host, { sessionTimeout: 30_000, onlyGivenServers: true });
    return { acquire: (path) => client.lock(path), close: () => client.close() };
  },

  async etcd3(host) {
    const { Etcd3 } = await import("etcd3");
    // gRPC would otherwise put all sessions on one connection.
    const client = new Etcd3({ hosts: host, grpcOptions: { "grpc.use_local_subchannel_pool": 1 } });
    await client.maintenance.status();
    return {
      async acquire(path, isShared) {
        if (!isShared) return client.lock(path).acquire();
        // Its lock fails when it is taken. Its election waits in line.
        const campaign = await client.election(path).campaign("").wait();
        return { release: () => campaign.resign() };
      },
      close: () => client.close(),
    };
  },
};

async function measure(sessions, root, tasks, locks, warm, seconds) {
  const inside = new Set();
  const isShared = tasks > locks;
  const start = performance.now() + warm * 1000;
  const end = start + seconds * 1000;
  let counted = 0;

  async function task(number) {
    const session = sessions[number % sessions.length];
    const path = `${root}/${number % locks}`;
    for (let first = true, now = 0; now < end; first = false) {
      const held = await session.acquire(path, isShared);
      if (inside.has(path)) throw new Error("two holders of one lock");
      inside.add(path);
      // A second holder can show only if this one lets the event loop turn.
      if (isShared) await (first ? setTimeout(1) : setImmediate());
      inside.delete(path);
      await held.release();
      now = performance.now();
      if (start <= now && now < end) counted++;
    }
  }

  await Promise.all(Array.from({ length: tasks }, (_, number) => task(number)));
  return counted / seconds;
}

for await (const line of createInterface({ input: process.stdin })) {
  const [hosts, root, ...numbers] = line.split(" ");
  const sessions = await Promise.all(hosts.split(",").map(libraries[process.argv[2]]));
  const rate = await measure(sessions, root, ...numbers.map(Number));
  await Promise.all(sessions.map((session) => session.close()));
  console.log(rate);
}
