// Ends the job's sandbox and writes its summary, also after a failure or a cancellation.
"use strict";

const { spawnSync } = require("node:child_process");

// It is unset if the action failed before it had started sbx.
if (process.env.STATE_started) {
  const { status, error } = spawnSync(process.env.STATE_started, ["ci", "finish"], { stdio: "inherit" });
  if (error) console.error(`sbx: ${error.message}`);
  process.exitCode = status ?? 1;
}
