// Gives the same generated cases to both engines and reports where they differ. Started by ./run.
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { generator } from "./generate.js";

const cedar = createRequire(import.meta.url)("@cedar-policy/cedar-wasm/nodejs");
const BATCH = 1000;
const SHOWN = 10;
const INVISIBLE_IN_STRING = /^(?:[^"]|"(?:[^"\\]|\\.)*")*"(?:[^"\\]|\\.)*[\u00a0\u2028\u200b]/su;

// The same text as the driver prints.
function official(item) {
  const answer = cedar.isAuthorized(item);
  if (answer.type === "failure") {
    if (answer.errors.every((error) => error.message.startsWith("failed to parse policies"))) return "refused";
    if (answer.errors.every((error) => error.message.includes("template"))) return "refused";
    throw new Error(`the generator made a bad request: ${JSON.stringify(answer.errors)}`);
  }
  const { decision, diagnostics } = answer.response;
  const inOrder = (ids) => ids.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const errors = inOrder(diagnostics.errors.map((error) => error.policyId));
  const verdict = [decision, ...inOrder(diagnostics.reason)].join(" ");
  return errors.length > 0 ? `${verdict}; errors ${errors.join(" ")}` : verdict;
}

function ours(driver, items) {
  const input = items.map((item) => `${JSON.stringify(item)}\n`).join("");
  return execFileSync(driver, { input, encoding: "utf8" }).split("\n");
}

const driver = process.argv[2];
const [cases, seed] = process.argv.slice(3).map(Number);
if (!Number.isInteger(cases) || cases < 1 || !Number.isInteger(seed)) {
  console.error("CASES and SEED must be whole numbers, and CASES at least 1");
  process.exit(2);
}

const nextCase = generator(seed);
const mix = { allowed: 0, forbidden: 0, "denied by default": 0, refused: 0, "with errors": 0 };
let disagreements = 0;
for (let done = 0; done < cases; done += BATCH) {
  const items = Array.from({ length: Math.min(BATCH, cases - done) }, nextCase);
  const verdicts = ours(driver, items);
  items.forEach((item, index) => {
    const expected = official(item);
    if (expected === "refused") mix.refused++;
    else if (expected.startsWith("allow")) mix.allowed++;
    else mix[expected.startsWith("deny policy") ? "forbidden" : "denied by default"]++;
    if (expected.includes("errors")) mix["with errors"]++;
    // Cordon alone refuses an invisible character in a string, and damage can put one there.
    const isStricter = verdicts[index] === "refused" && INVISIBLE_IN_STRING.test(item.policies.staticPolicies);
    if (verdicts[index] !== expected && !isStricter && ++disagreements <= SHOWN) {
      console.log(`case ${done + index}\n  official: ${expected}\n  ours:     ${verdicts[index]}`);
      console.log(`${item.policies.staticPolicies}\n${JSON.stringify({ ...item, policies: undefined })}\n`);
    }
  });
}

console.log(`${cases - disagreements} of ${cases} cases agree with Cedar ${cedar.getCedarVersion()} (seed ${seed})`);
console.log(Object.entries(mix).map(([outcome, count]) => `${outcome} ${count}`).join(", "));
// Agreement means little if the generator has drifted into producing one outcome.
const lopsided = cases >= BATCH && Object.values(mix).some((count) => count < cases / 20);
if (lopsided) console.log("an outcome makes up under 5% of the cases: rebalance the generator");
process.exit(disagreements > 0 || lopsided ? 1 : 0);
