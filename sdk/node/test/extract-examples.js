// Writes each JavaScript block of a page to a file of its own: extract-examples.js PAGE FOLDER

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

const [page, folder] = process.argv.slice(2);
const IMPORT = 'import { connect } from "latchd";\n';
const CONNECT = "await using client = await connect();\n";

mkdirSync(folder);
let number = 0;
for (const [, code] of readFileSync(page, "utf8").matchAll(/^```js\n(.*?)^```$/gms)) {
  // The page says that the blocks which do not connect have a client.
  writeFileSync(`${folder}/${++number}.js`, code.includes("connect(") ? code : IMPORT + CONNECT + code);
}
