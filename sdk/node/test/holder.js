// Takes a lock in a worker thread or a forked child, tells its parent, and stays until it is told to end.

import { once } from "node:events";
import { parentPort } from "node:worker_threads";

import { connect } from "latchd";

const client = await connect();
const held = await client.lock("/l");
if (parentPort) parentPort.postMessage(String(held.token));
else process.send(String(held.token));
await once(parentPort ?? process, "message");
