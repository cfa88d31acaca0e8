// The packed tarball works in CommonJS, in TypeScript, in Jest and as an ES module.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { after, test } from "node:test";
import { createUsers, inCheckout } from "./support/server.js";

const CLIENT = inCheckout("clients/node");
const ANSWERS = [
  { taken: true, source: "database" },
  { taken: false, source: "local" },
];

const application = mkdtempSync(`${tmpdir()}/username-bloom-`);
after(() => rmSync(application, { recursive: true }));

function run(command: string, ...args: string[]): string {
  return execFileSync(command, args, { cwd: application, encoding: "utf8" });
}

// Only the client is unpacked, so that the test needs no network.
cpSync(`${CLIENT}/test/consumer`, application, {
  recursive: true,
  filter: (path) => !path.endsWith("node_modules"),
});
const unpacked = `${application}/node_modules/username-bloom`;
mkdirSync(unpacked, { recursive: true });
const tarball = run("npm", "pack", "--silent", "--ignore-scripts", CLIENT);
run("tar", "-xf", tarball.trim(), "-C", unpacked, "--strip-components=1");
for (const name of ["pg", "@node-rs", "@types"]) {
  symlinkSync(
    `${CLIENT}/node_modules/${name}`,
    `${application}/node_modules/${name}`,
  );
}

await createUsers(["ada"], { capacity: 100_000 });

test("require() loads it, even where Node.js cannot require an ES module", () => {
  const flag = "--no-experimental-require-module";
  const flags = process.allowedNodeEnvironmentFlags.has(flag) ? [flag] : [];
  assert.deepEqual(JSON.parse(run("node", ...flags, "plain.js")), ANSWERS);
});

test("TypeScript compiles to CommonJS against its types", () => {
  const options = "--strict --skipLibCheck --module node16 --types node";
  run(`${CLIENT}/node_modules/.bin/tsc`, ...options.split(" "), "typed.ts");
  assert.deepEqual(JSON.parse(run("node", "typed.js")), ANSWERS);
});

test("Jest loads it with no configuration", () => {
  const jest = `${CLIENT}/test/consumer/node_modules/.bin/jest`;
  const options = ["--json", "--cacheDirectory=cache", "--reporters=summary"];
  assert.equal(JSON.parse(run(jest, ...options)).numPassedTests, 1);
});

test("import and require() give the same names", () => {
  const names = (module: string) =>
    run(
      "node",
      "--eval",
      `Promise.resolve(${module}).then((m) => console.log(Object.keys(m).sort()))`,
    );
  assert.match(names('import("username-bloom")'), /LocalFilter/);
  assert.equal(
    names('import("username-bloom")'),
    names('require("username-bloom")'),
  );
});
