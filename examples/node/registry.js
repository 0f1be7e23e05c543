// Registers an instance, and prints all the instances of its service whenever they change.
//
//   node registry.js HOST:PORT SERVICE ADDRESS

import { hold } from "./hold.js";
import { plaintext, Registry } from "./stubs.js";

const [server, service, address] = process.argv.slice(2);
const registry = new Registry(server, plaintext);

await hold(registry.hold(), { register: { service, instance: { address } } }, async () => {
  const addresses = new Map();
  for await (const change of registry.watch({ service })) {
    if (change.reset) addresses.clear();
    for (const instance of change.present) addresses.set(instance.id, instance.address);
    for (const id of change.gone) addresses.delete(id);
    if (!change.more) console.log([...addresses.values()].sort().join(" "));
  }
});
