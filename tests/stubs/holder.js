// Takes a lock through a stock stub, and then keeps or cancels its call.

import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const [server, path, timeoutMs, then] = process.argv.slice(2);
const includeDirs = [fileURLToPath(new URL("../../proto", import.meta.url))];
const { Lock } = grpc.loadPackageDefinition(loadSync("latchd/v1/lock.proto", { includeDirs })).latchd.v1;

const call = new Lock(server, grpc.credentials.createInsecure()).hold();
call.write({ acquire: { path }, session: { timeoutMs } });
call.on("error", (error) => console.log(error.details));
call.on("data", ({ granted }) => {
  if (!granted) return;
  console.log("granted");
  if (then === "cancel") call.cancel();
});
