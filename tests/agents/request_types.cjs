// Usage: node request_types.cjs NODE_MODULES
// Walks the request types of the official SDKs with TypeScript's own checker. Prints JSON: the betas and the
// models that they name, and as `requests` a [place, path, body] with the least request for each member, and for each
// type of object that a member may hold. A place reads as "messages messages.content:image.source:url".
const { createRequire } = require("node:module");
const modules = process.argv[2];
const load = createRequire(`${modules}/`);
const ts = load("typescript");

const ANTHROPIC = "@anthropic-ai/sdk/resources";
const ROOTS = [
  ["/v1/chat/completions", "openai/resources/chat/completions/completions.d.ts", "ChatCompletionCreateParamsBase"],
  ["/v1/embeddings", "openai/resources/embeddings.d.ts", "EmbeddingCreateParams"],
  ["/v1/responses", "openai/resources/responses/responses.d.ts", "ResponseCreateParamsBase"],
  ["/v1/responses/compact", "openai/resources/responses/responses.d.ts", "ResponseCompactParams"],
  ["/v1/responses/input_tokens", "openai/resources/responses/input-tokens.d.ts", "InputTokenCountParams"],
  ["/v1/messages", `${ANTHROPIC}/beta/messages/messages.d.ts`, "MessageCreateParamsBase"],
  ["/v1/messages", `${ANTHROPIC}/messages/messages.d.ts`, "MessageCreateParamsBase"],
  ["/v1/messages/count_tokens", `${ANTHROPIC}/beta/messages/messages.d.ts`, "MessageCountTokensParams"],
  // Google's SDK rearranges what it is given, so these name its method, and the sample goes through that.
  ["generateContent", "@google/genai/dist/genai.d.ts", "GenerateContentParameters"],
  ["countTokens", "@google/genai/dist/genai.d.ts", "CountTokensParameters"],
  ["embedContent", "@google/genai/dist/genai.d.ts", "EmbedContentParameters"],
];
const BETAS = [`${ANTHROPIC}/beta/beta.d.ts`, "AnthropicBeta"];
const MODELS = [[`${ANTHROPIC}/messages/messages.d.ts`, "Model"], ["openai/resources/shared.d.ts", "ChatModel"]];
// Options of the client, which it keeps to itself or sends as headers.
const NOT_IN_THE_BODY = ["model", "stream", "httpOptions", "abortSignal", "automaticFunctionCalling", "betas",
                         "user_profile_id", "workspace_id"];

const program = ts.createProgram([...ROOTS.map(([, file]) => file), BETAS[0]].map((file) => `${modules}/${file}`),
                                 { strict: true, types: [], lib: ["lib.es2022.d.ts"], module: ts.ModuleKind.Node16 });
const checker = program.getTypeChecker();

function declared(file, name) {
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(`${modules}/${file}`)));
  const symbol = exported.find((each) => each.name === name);
  if (!symbol) throw new Error(`${file} no longer has ${name}`);
  return checker.getDeclaredTypeOfSymbol(symbol);
}

const alternatives = (type) => (type.isUnion() ? type.types : [type]);
const literals = (type) => alternatives(type).filter((each) => each.isStringLiteral()).map((each) => each.value);

function textFor(key) {
  if (/ur[li]$/i.test(key)) return "https://example.invalid/a";
  return /mime_?type/i.test(key) ? "image/png" : "AAAA";
}

// Yields [place, value] for the values that the member `key` of this type may hold.
function* samples(type, key, seen) {
  const words = literals(type);
  // Only a choice of tool is told apart by a bare word.
  for (const word of key === "tool_choice" ? words : words.slice(0, 1)) yield ["", word];
  for (const each of alternatives(type)) {
    if (each.flags & ts.TypeFlags.String) yield ["", textFor(key)];
    else if (each.flags & (ts.TypeFlags.Number | ts.TypeFlags.NumberLiteral)) yield ["", 1];
    else if (each === checker.getTrueType()) yield ["", true];
    else if (each.flags & (ts.TypeFlags.Unknown | ts.TypeFlags.Any)) yield ["", { any: [1] }];
    else if (checker.isArrayType(each)) {
      for (const [place, value] of samples(checker.getTypeArguments(each)[0], key, seen)) yield [place, [value]];
    } else if (each.flags & ts.TypeFlags.Object) yield* objectSamples(each, key, seen);
  }
}

function* objectSamples(type, key, seen) {
  const members = type.getProperties().map((member) => [member.name, checker.getTypeOfSymbol(member)]);
  if (members.some(([, held]) => held.getCallSignatures().length > 0)) return;  // Code, not data.
  if (members.length === 0) return yield ["", type.getStringIndexType() ? { any: "AAAA" } : {}];
  const kinds = literals(members.find(([name]) => name === "type")?.[1] ?? checker.getNeverType());
  const start = (kind) => (kind === undefined ? ["", {}] : [`:${kind}`, { type: kind }]);
  if (kinds.length > 0) yield* kinds.map(start);
  // Each type is opened once under each key, which also ends the walk of one that holds itself.
  const [place, least] = start(kinds[0]);
  if (seen.has(`${type.id} ${key}`)) return;
  seen.add(`${type.id} ${key}`);
  for (const [name, held] of members) {
    if (name === "type" && kinds.length > 0) continue;
    if ((key === "" || key === "config") && NOT_IN_THE_BODY.includes(name)) continue;
    for (const [within, value] of samples(held, name, seen)) yield [`${place}.${name}${within}`, { ...least, [name]: value }];
  }
}

// What Google's SDK sends for these parameters, to its own API or else to Vertex. Nothing if it takes neither.
async function throughGoogle(method, parameters) {
  const { GoogleGenAI } = load("@google/genai");
  for (const vertexai of [false, true]) {
    let sent;
    globalThis.fetch = async (url, { body }) => {
      sent = [new URL(url).pathname, JSON.parse(body)];
      return Response.json({});
    };
    const client = new GoogleGenAI({ vertexai, apiKey: "none", httpOptions: { baseUrl: "http://127.0.0.1:1" } });
    await client.models[method]({ model: "m", contents: "a", ...parameters }).catch(() => {});
    if (sent) return sent;
  }
}

(async () => {
  const found = [];
  const seen = new Set();
  console.warn = console.debug = () => {};
  for (const [route, file, name] of ROOTS) {
    for (const [place, body] of objectSamples(declared(file, name), "", seen)) {
      const sent = route.startsWith("/") ? [route, { model: "m", ...body }] : await throughGoogle(route, body);
      if (sent) found.push([`${route.replace("/v1/", "")} ${place.slice(1)}`, ...sent]);
    }
  }
  console.log(JSON.stringify({ requests: found, betas: literals(declared(...BETAS)),
                               models: MODELS.flatMap((each) => literals(declared(...each))) }));
})();
