// Works under a lock, and stops if it is lost.
//
//   node lock.js HOST:PORT PATH SECONDS

import { setTimeout } from "node:timers/promises";
import { hold } from "./hold.js";
import { Lock, plaintext } from "./stubs.js";

const [server, path, seconds] = process.argv.slice(2);
try {
  await hold(new Lock(server, plaintext).hold(), { acquire: { path } }, async (grant, lost) => {
    // Give the token to whatever you write to, so that it can refuse an earlier holder.
    console.log("holding with token", grant.token);
    await setTimeout(Number(seconds) * 1000, null, { signal: lost });
  });
  console.log("released");
} catch (why) {
  console.log(`lost: ${why}`);
  process.exit(1);
}
