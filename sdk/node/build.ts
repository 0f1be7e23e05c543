// Compiles the native part for this machine, into an emptied dist/.

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";

import { addonFile } from "./lib/platform.ts";

interface CargoMessage {
  target?: { name: string };
  filenames?: string[];
}

process.chdir(import.meta.dirname);
const profile = process.env.LATCHD_SDK_PROFILE || "release";
const output = execFileSync(
  "cargo",
  ["build", "--locked", "--profile", profile, "--message-format", "json-render-diagnostics"],
  { encoding: "utf8", maxBuffer: Infinity, stdio: ["ignore", "pipe", "inherit"] },
);
const library = output
  .trim()
  .split("\n")
  .map((line): CargoMessage => JSON.parse(line))
  .flatMap((message) => (message.target?.name === "latchd_node" && message.filenames) || [])
  .find((file) => /\.(so|dylib|dll)$/.test(file));
if (!library) throw new Error("cargo did not name the library that it built");

rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");
copyFileSync(library, `dist/${addonFile}`);
copyFileSync("../../LICENSE", "dist/LICENSE");
