// The stubs, loaded from the .proto files. `npm run types` generates their types.

import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const definition = loadSync(
  ["latchd/v1/lock.proto", "latchd/v1/registry.proto", "latchd/v1/config.proto"],
  // Tokens have 64 bits, which is too many for a Number.
  { includeDirs: [fileURLToPath(new URL("../../proto", import.meta.url))], longs: String, defaults: true, oneofs: true },
);

/**
 * @type {import("./generated/lock.js").ProtoGrpcType["latchd"]["v1"]
 *   & import("./generated/registry.js").ProtoGrpcType["latchd"]["v1"]
 *   & import("./generated/config.js").ProtoGrpcType["latchd"]["v1"]}
 */
export const { Lock, Registry, Config } = /** @type {any} */ (grpc.loadPackageDefinition(definition)).latchd.v1;

export const plaintext = grpc.credentials.createInsecure();
