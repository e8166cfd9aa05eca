// Reads a prompt on stdin, works with Cordon's tools and a shell, and prints the answer.
import { exec } from "node:child_process";
import { createRequire } from "node:module";
import { text } from "node:stream/consumers";

// The packages are in /agent, where an import from this folder would not look.
const { Agent, MCPServerStreamableHttp, run, tool } = createRequire("/agent/")("@openai/agents");

// Commands run inside the sandbox, with no more reach than this program has.
const shell = tool({
  name: "shell",
  description: "Runs a shell command and returns what it printed.",
  parameters: {
    type: "object",
    properties: { command: { type: "string" } },
    required: ["command"],
    additionalProperties: false,
  },
  execute: ({ command }) =>
    new Promise((resolve) => {
      exec(command, { timeout: 60_000 }, (error, stdout, stderr) => {
        resolve(stdout + stderr + (error ? `failed: ${error.signal ?? error.code}` : ""));
      });
    }),
});

// A call may wait for a person's approval, so Cordon's time limits decide, not the SDK's.
const cordon = new MCPServerStreamableHttp({ name: "cordon", url: process.env.CORDON_MCP_URL, timeout: 3_600_000 });
await cordon.connect();
try {
  const agent = new Agent({
    name: "Assistant",
    instructions: "Complete the task with the tools you have. If a call is denied, say so and say why.",
    tools: [shell],
    mcpServers: [cordon],
  });
  const result = await run(agent, await text(process.stdin), { maxTurns: 50 });
  console.log(result.finalOutput);
} finally {
  await cordon.close();
}
