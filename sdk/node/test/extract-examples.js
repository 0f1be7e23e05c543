// Writes each JavaScript block of the pages to a file of its own: extract-examples.js FOLDER PAGE...

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

const [folder, ...pages] = process.argv.slice(2);
const IMPORT = 'import { connect } from "latchd";\n';
const CONNECT = "await using client = await connect();\n";
const BILL = `/** @type {(token: bigint, options: { signal: AbortSignal }) => Promise<void>} */
const bill = async (token, { signal }) => {
  if (token <= 0n || signal.aborted) throw new Error("billing without the lock");
};
`;

/** Adds what a block takes for granted. */
function complete(code) {
  return [
    code.includes(IMPORT) ? "" : IMPORT,
    code.includes("connect(") ? "" : CONNECT,
    code.includes("bill(") ? BILL : "",
    code.replaceAll('"a:2181,b:2181"', "String(process.env.LATCHD_SERVER)"),
  ].join("");
}

mkdirSync(folder);
let number = 0;
for (const page of pages) {
  const blocks = [...readFileSync(page, "utf8").matchAll(/^```js\n(.*?)^```$/gms)];
  assert.notEqual(blocks.length, 0, `${page} has no example`);
  for (const [, code] of blocks) writeFileSync(`${folder}/${++number}.js`, complete(code));
}
