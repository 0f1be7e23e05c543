import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";

import { runNode, serve } from "./harness.js";

test("the examples of the manual run to their end", async (t) => {
  const { env } = await serve(t);
  const examples = readdirSync("examples");
  assert.notEqual(examples.length, 0);
  for (const example of examples) {
    assert.equal(await runNode(t, [`examples/${example}`], env).status(), 0, example);
  }
});
