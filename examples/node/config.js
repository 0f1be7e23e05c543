// Prints a config's value, and each new one, through any outage.
//
//   node config.js HOST:PORT NAME

import { setTimeout } from "node:timers/promises";
import { status } from "@grpc/grpc-js";
import { Config, plaintext } from "./stubs.js";

const [server, name] = process.argv.slice(2);
const config = new Config(server, plaintext);
let afterZxid = "0";
for (;;) {
  try {
    for await (const { current } of config.subscribe({ name, afterZxid })) {
      afterZxid = current?.zxid ?? afterZxid;
      console.log(current ? current.value.toString() : "(no value)");
    }
  } catch (error) {
    const { code } = /** @type {import("@grpc/grpc-js").ServiceError} */ (error);
    if (code !== status.UNAVAILABLE && code !== status.UNKNOWN) throw error;
    await setTimeout(1000);
  }
}
