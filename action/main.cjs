// Installs sbx, puts it in the place of the runner's shells, and mends what bubblewrap needs.
"use strict";

const { spawnSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");

/**
 * What this action reads of `sbx doctor --json`.
 * @typedef {object} Examination
 * @property {boolean} ok
 * @property {object | null} bwrap
 * @property {string | null} apparmor_profile
 */

/** @typedef {import("node:child_process").SpawnSyncOptions} Options */

/** @type {(name: string) => string} */
const input = (name) => (process.env[`INPUT_${name.toUpperCase()}`] ?? "").trim();

/** @type {(name: string) => string[]} */
const wordsOf = (name) => input(name).split(/[\s,]+/).filter(Boolean);

/** @type {(name: string) => string} */
function variable(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set`);
  return value;
}

/** @type {(words: string[], options?: Options) => boolean} */
function succeeds([program, ...rest], options) {
  return spawnSync(program, rest, { stdio: ["pipe", "inherit", "inherit"], ...options }).status === 0;
}

/** @type {(words: string[], options?: Options) => boolean} */
function succeedsAsRoot(words, options) {
  return succeeds(process.getuid?.() === 0 ? words : ["sudo", "-n", ...words], options);
}

/** @type {(source: string) => Promise<Buffer>} */
async function readArchive(source) {
  if (!/^https?:\/\//.test(source)) return fs.readFileSync(source);
  if (!input("sha256")) throw new Error("an archive from a URL needs its sha256");
  const response = await fetch(source, { signal: AbortSignal.timeout(300_000) });
  if (!response.ok) throw new Error(`cannot download the archive: status ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

/**
 * Returns the program.
 * @type {() => Promise<string>}
 */
async function install() {
  // Other programs are called sbx too, and an earlier release has no `ci`.
  if (!input("archive") && succeeds(["sbx", "ci", "start", "--help"], { stdio: "ignore" })) return "sbx";
  const prefix = fs.mkdtempSync(path.join(variable("RUNNER_TEMP"), "_sbx-install-"));
  if (input("archive")) {
    const archive = await readArchive(input("archive"));
    const sum = createHash("sha256").update(archive).digest("hex");
    if (input("sha256") && sum !== input("sha256").toLowerCase()) {
      throw new Error(`the archive's sha256 is ${sum}, and not the one that was given`);
    }
    const unpack = ["tar", "-xzf", "-", "-C", prefix, "--strip-components", "1"];
    if (!succeeds(unpack, { input: archive })) throw new Error("cannot unpack the archive");
  } else {
    // In the job's checkout, cargo would obey that checkout's settings.
    const cwd = path.dirname(__dirname);
    // A static program loads no library from an LD_LIBRARY_PATH that leads into the workspace.
    const env = { ...process.env, RUSTFLAGS: "-C target-feature=+crt-static" };
    const build = ["cargo", "install", "--locked", "--no-default-features", "--path", ".", "--root", prefix];
    if (!succeeds([...build, "--target", "host-tuple", "--target-dir", path.join(prefix, "target")], { cwd, env })) {
      throw new Error("cannot build sbx; install Rust first, or give `archive`");
    }
  }
  return path.join(prefix, "bin", "sbx");
}

/** @type {() => string[]} */
function flags() {
  const all = wordsOf("allow-hosts").map((host) => `--allow-host=${host}`);
  all.push(...wordsOf("env").map((name) => `--env=${name}`));
  all.push(...wordsOf("plain-env").map((name) => `--plain-env=${name}`));
  if (input("profile")) all.push(`--profile=${input("profile")}`);
  // All that follows a flag on its line is its value, so nothing needs quotes.
  for (const line of input("options").split("\n")) {
    if (line.trim()) all.push(line.trim().replace(/^(-[\w-]+)\s+/, "$1="));
  }
  if (input("container") && !all.includes("--container")) all.push("--container");
  return all;
}

/** @type {(sbx: string) => Examination} */
function examine(sbx) {
  const { stdout, stderr } = spawnSync(sbx, ["doctor", "--json", "--profile", "default"], { encoding: "utf8" });
  if (!stdout) throw new Error(`sbx doctor failed: ${stderr}`);
  return JSON.parse(stdout);
}

/**
 * Returns the machine as it is afterwards. What cannot be mended is no failure, since landlock may work.
 * @type {(sbx: string) => Examination}
 */
function mend(sbx) {
  let found = examine(sbx);
  if (!found.bwrap) {
    const bubblewrap = ["apt-get", "install", "-qq", "--no-install-recommends", "bubblewrap"];
    if (!succeedsAsRoot(bubblewrap) && succeedsAsRoot(["apt-get", "update", "-qq"])) succeedsAsRoot(bubblewrap);
    found = examine(sbx);
  }
  if (found.apparmor_profile) {
    succeedsAsRoot(["apparmor_parser", "-r"], { input: found.apparmor_profile });
    found = examine(sbx);
  }
  return found;
}

/** @type {() => Promise<void>} */
async function main() {
  if (process.platform !== "linux") throw new Error("a sandbox needs a Linux runner");
  const sbx = await install();
  // This comes first, so that a step with `if: always()` is covered even if the rest fails.
  if (!succeeds([sbx, "ci", "start", ...flags()])) throw new Error("`sbx ci start` failed");
  // A step may be able to replace the program that was found, but not the copy that sbx has put on PATH.
  const [folder] = fs.readFileSync(variable("GITHUB_PATH"), "utf8").split("\n");
  const copy = path.join(folder, "sbx");
  fs.appendFileSync(variable("GITHUB_STATE"), `started=${copy}\n`);

  // No package gives a container its namespaces.
  const found = input("mend") === "false" || input("container") ? examine(copy) : mend(copy);
  if (!found.ok) {
    succeeds([copy, "doctor", "--profile", "default"]);
    throw new Error("no sandbox works on this runner");
  }
}

main().catch((/** @type {Error} */ error) => {
  console.log(`::error title=sbx::${error.message.replaceAll("%", "%25").replace(/\r?\n/g, "%0A")}`);
  process.exitCode = 1;
});
