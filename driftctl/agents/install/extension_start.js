// It only carries the client's events to driftctl, and the verdicts back.
import { spawn } from "node:child_process";

const COMMAND = [];
const WARNING = "";

const TIMEOUT_MS = 30_000;
const isOff = () => !["", "0", "false", "no"].includes((process.env.DRIFTCTL_OFF ?? "").toLowerCase());

/** What driftctl printed. Rejects if it could not run. */
function run(payload) {
  return new Promise((resolve, reject) => {
    const options = { stdio: ["pipe", "pipe", "ignore"], timeout: TIMEOUT_MS, killSignal: "SIGKILL" };
    const child = spawn(COMMAND[0], COMMAND.slice(1), options);
    let output = "";
    child.on("error", reject);
    child.on("close", (status, signal) => (signal ? resolve("") : status ? reject(status) : resolve(output)));
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.stdin.on("error", () => {}).end(payload);
  });
}
