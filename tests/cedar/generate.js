// Seeded policies, entities and requests. Expressions are mostly well typed and drawn from small
// pools, so that comparisons often hold; now and then a type is wrong or the text is damaged.

const words = (text) => text.trim().split(/\s+/);

const LONGS = words(`0 1 2 3 -1 -2 7 007 1000 86400000 3037000499 3037000500 -3037000500 4611686018427387904
  9223372036854775806 9223372036854775807 -9223372036854775807 -9223372036854775808`);
const STRINGS = ["", "a", "b", "ab", "aab", "abab", "a*b", "*", "é", "a😀b", "a\nb", "\\", '"', "\0"];
const PIECES = words(String.raw`a b a b ab * * * * \* é 😀 \n \\ \" \' \0 \t \r \x61 \x2a \u{2a} \u{e9} \u{1_f600}`);
const BAD_ESCAPES = words(String.raw`\q \x80 \x6 \u{} \u{d800} \u{110000} \u{_1} \u{0000061} \u61 \u{61 \*`);
const TYPES = ["User", "Group", "Org::Doc"];
const ENTITIES = TYPES.flatMap((type) => ["a", "b"].map((id) => ({ type, id })));
const ACTIONS = [{ type: "Action", id: "read" }, { type: "Org::Action", id: "read" }, { type: "Action", id: "all" }];
const TOKENS = words(String.raw`( ) [ ] { } , ; : :: . ! - + * / % = == < && || & ? ?principal ?resource @ @id " \ //
  if then else in is has like true when unless permit principal action context __cedar User Action ip contains
  isEmpty isIpv4 1 9223372036854775808 "a" User::"a" 1.5`).concat(["\u00a0", "\u2028", "\u200b", "\r", "\n"]);

// For each extension: text that is valid, and text that is not or only just is.
const EXTENSIONS = {
  ip: [
    words(`10.0.0.1 10.0.0.1/32 10.0.0.0/8 10.0.0.1/8 10.128.0.0/9 10.0.0.0/31 0.0.0.0/0 127.0.0.1 127.9.0.0/8
      127.0.0.1/7 224.0.0.1 239.1.1.1/4 224.0.0.0/3 240.0.0.0 ::1 0:0:0:0:0:0:0:1 ::1/127 :: ::/0 ff02::1 FF00::/8
      ff00::/7 2001:db8::/32 2001:db8::1 2001:db8:8000::/33 ::ffff:7f00:1`),
    words(`010.0.0.1 1.2.3 1.2.3.4.5 256.0.0.1 1.2.3.4/33 1.2.3.4/08 1.2.3.4/ 1.2.3.4/+8 1.2.3.4/8/8 ::/129 ::/00
      ::ffff:1.2.3.4 1:2:3:4:5:6:7:: 1::2:3:4:5:6:7:8 1::2::3 00001:: :1 1: fe80::1%1 [::1]
      abcd:abcd:abcd:abcd:abcd:abcd:abcd:abcd/128`),
  ],
  decimal: [
    words("0.0 -0.0 1.0 1.0000 01.00 1.5 1.05 -0.5 -1.5 0.0001 922337203685477.5807 -922337203685477.5808"),
    words(`1 1. .5 +1.0 --1.0 1.-5 1.00000 1e1.0 922337203685477.5808 -922337203685477.5809 99999999999999999999.0
      0000000000000000000000001.5 ١.٥`),
  ],
  datetime: [
    words(`1970-01-01 1970-01-01T00:00:00Z 1970-01-01T01:00:00+0100 1969-12-31T23:59:59.999Z 1969-12-31 1970-01-02
      2024-02-29 2024-02-29T12:30:15.250-0530 2024-02-29T18:00:15.250Z 0000-01-01 9999-12-31T23:59:59.999-2359`),
    words(`2023-02-29 1900-02-29 2000-02-29 2024-13-01 2024-00-01 2024-04-31 2024-01-00 2024-1-01 2024-01-01T
      2024-01-01Z 2024-01-01T00:00:00 2024-01-01T24:00:00Z 2024-01-01T23:59:60Z 2024-01-01T00:00:00.1Z
      2024-01-01T00:00:00+2400 2024-01-01T00:00:00+0060 2024-01-01T00:00:00+01:00 2024-01-01t00:00:00z`),
  ],
  duration: [
    words(`0ms -0d 1ms -1ms 1s 1000ms -1500ms 1m 90m 1h30m 1d 24h -1d 1d2h3m4s5ms 1m1ms 106751991167d
      9223372036854775807ms -9223372036854775808ms`),
    words(`- 1 d 1s1m 1s1s 1ms1s 1.5s +1s 1d-1h 1D 106751991168d 9223372036854775808ms -1s9223372036854774808ms
      1s9223372036854774808ms 99999999999999999999ms 00000000000000000000001s`),
  ],
};

// Attributes and tags are named after the kind of value that they hold.
const KINDS = ["bool", "long", "string", "entity", "set", "record", ...Object.keys(EXTENSIONS)];

export function generator(seed) {
  let state = seed >>> 0;
  // A counter through an integer hash: Math.random cannot be seeded.
  function below(limit) {
    state = (state + 0x9e3779b9) >>> 0;
    let x = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    x = Math.imul(x ^ (x >>> 13), 0xc2b2ae35);
    return ((x ^ (x >>> 16)) >>> 0) % limit;
  }
  const percent = (share) => below(100) < share;
  const pick = (list) => list[below(list.length)];
  const upTo = (most, make) => Array.from({ length: below(most + 1) }, make);
  const either = (...makers) => pick(makers)();
  const commas = (list) => list.join(", ") + (list.length > 0 && percent(10) ? "," : "");
  const uid = ({ type, id }) => `${type}::"${id}"`;

  function damage(parts, replacements) {
    const at = below(parts.length + 1);
    parts.splice(at, below(2), ...upTo(1, () => pick(replacements)));
    return parts.join("");
  }

  function data(kind, depth) {
    if (kind in EXTENSIONS) return { __extn: { fn: kind, arg: pick(EXTENSIONS[kind][0]) } };
    return {
      bool: () => percent(50),
      long: () => below(5) - 1,
      string: () => pick(STRINGS),
      entity: () => ({ __entity: pick(ENTITIES) }),
      set: () => upTo(3, () => data(pick(["long", "long", "entity", "string"]))),
      record: () => attributes(depth - 1, 60),
    }[kind]();
  }

  function attributes(depth, share) {
    const kinds = KINDS.filter((kind) => percent(share) && (depth > 0 || kind !== "record"));
    return Object.fromEntries(kinds.map((kind) => [kind, data(kind, depth)]));
  }

  // Parents come from later in the list, since Cedar refuses a cycle.
  const hierarchy = (ids, share) =>
    ids.flatMap((id, index) => {
      const parents = ids.slice(index + 1).filter(() => percent(30));
      return percent(85) ? [{ uid: id, parents, attrs: attributes(0, share), tags: attributes(0, share / 2) }] : [];
    });

  function quoted() {
    return `"${upTo(4, () => (below(300) === 0 ? pick(BAD_ESCAPES) : pick(PIECES))).join("")}"`;
  }

  function extensionText(kind) {
    const [valid, doubtful] = EXTENSIONS[kind];
    if (percent(88)) return pick(valid);
    return percent(50) ? pick(doubtful) : damage([...pick(valid)], [..."0123456789.:/-+ TZfms", "\\0", "\\n"]);
  }

  function leaf(kind) {
    if (percent(15)) return percent(80) ? `context.${kind}` : `context["${kind}"]`;
    if (kind in EXTENSIONS) return `${kind}("${extensionText(kind)}")`;
    return {
      bool: () => pick(["true", "false"]),
      long: () => (percent(60) ? String(below(4)) : pick(LONGS)),
      string: () => (percent(75) ? JSON.stringify(pick(STRINGS)).replace("\\u0000", "\\0") : quoted().replaceAll("\\*", "")),
      entity: () => (percent(50) ? pick(["principal", "resource", "action"]) : uid(pick(ENTITIES))),
      set: () => `[${commas(upTo(3, () => String(below(3))))}]`,
      record: () => pick(["context", "context", "{}", "{long: 1, bool: true}", '{"bool": true, "long": 1}']),
    }[kind]();
  }

  function expression(wanted, depth) {
    const kind = percent(2) ? pick(KINDS) : wanted;
    if (depth <= 0 || percent(kind === "bool" ? 4 : 35)) return leaf(kind);
    const bare = (of) => expression(of, depth - 1);
    // Parentheses are sometimes left out, so that precedence decides the meaning.
    const sub = (of) => (percent(of === "bool" ? 95 : 80) ? `(${bare(of)})` : bare(of));
    const call = (of, name, ...args) => `${sub(of)}.${name}(${commas((percent(1) ? upTo(2, () => of) : args).map(bare))})`;
    const infix = (of, ...symbols) => `${sub(of)} ${pick(symbols)} ${sub(of)}`;
    const owner = () => sub(pick(["entity", "record"]));
    const group = () => (percent(50) ? sub("entity") : `[${commas(upTo(3, () => bare("entity")))}]`);
    const field = (name) => `${percent(50) ? name : `"${name}"`}: ${bare(name)}`;

    if (percent(12)) {
      return either(
        () => `(if ${bare("bool")} then ${bare(kind)} else ${bare(kind)})`,
        () => `${owner()}.${kind}`,
        () => `{${field(kind)}}.${kind}`,
        () => `${sub("entity")}.getTag("${kind}")`,
      );
    }
    const forms = {
      bool: [
        () => infix("bool", "&&", "||"),
        () => `${infix("bool", "&&", "||")} ${pick(["&&", "||"])} ${sub("bool")}`,
        () => `if ${bare("bool")} then ${bare("bool")} else ${bare("bool")}`,
        () => "!".repeat(1 + below(4)) + sub("bool"),
        () => infix(pick(KINDS), "==", "!="),
        () => infix(pick(KINDS), "==", "!="),
        () => infix("long", "<", "<=", ">", ">=", "=="),
        () => infix(pick(["datetime", "duration"]), "<", "<=", ">", ">="),
        () => `${sub("entity")} in ${group()}`,
        () => `${sub("entity")} is ${pick(TYPES)}${percent(50) ? ` in ${group()}` : ""}`,
        () => `${owner()} has ${percent(70) ? pick(KINDS) : `"${pick(KINDS)}"`}`,
        () => `${owner()} has ${pick(["record", "entity", "record.entity", "long"])}.${pick(KINDS)}`,
        () => `${sub("string")} like ${quoted()}`,
        () => `${sub("entity")}.hasTag(${percent(80) ? `"${pick(KINDS)}"` : bare("string")})`,
        () => call("set", "contains", percent(70) ? "long" : pick(KINDS)),
        () => (percent(80) ? call("set", pick(["containsAll", "containsAny"]), "set") : call("set", "isEmpty")),
        () => call("ip", pick(["isIpv4", "isIpv6", "isLoopback", "isMulticast"])),
        () => call("ip", "isInRange", "ip"),
        () => call("decimal", pick(["lessThan", "greaterThan"]) + pick(["", "OrEqual"]), "decimal"),
      ],
      long: [
        () => infix("long", "+", "-", "*"),
        () => `${infix("long", "+", "-", "*")} ${pick(["+", "-", "*"])} ${sub("long")}`,
        () => "-".repeat(1 + below(3)) + sub("long"),
        () => call("duration", pick(["toMilliseconds", "toSeconds", "toMinutes", "toHours", "toDays"])),
      ],
      set: [() => `[${commas(upTo(3, () => bare(percent(60) ? "long" : pick(KINDS))))}]`],
      record: [() => `{${commas(upTo(2, () => field(pick(KINDS))))}}`],
      datetime: [() => call("datetime", "offset", "duration"), () => call("datetime", "toDate")],
      duration: [() => call("datetime", "durationSince", "datetime"), () => call("datetime", "toTime")],
    }[kind];
    if (kind in EXTENSIONS && percent(3)) return `${kind}(${commas(upTo(2, () => bare("string")))})`;
    return forms ? either(...forms) : leaf(kind);
  }

  function scope(variable) {
    if (percent(85)) return variable;
    const entity = () => uid(pick(variable === "action" ? ACTIONS : ENTITIES));
    const target = () => (percent(5) ? `(${entity()})` : entity());
    return either(
      () => `${variable} == ${target()}`,
      () => `${variable} in ${target()}`,
      () =>
        variable === "action"
          ? `action in [${commas(upTo(3, target))}]`
          : `${variable} is ${pick(TYPES)}${percent(50) ? ` in ${target()}` : ""}`,
    );
  }

  function policy() {
    const annotations = percent(10) ? upTo(2, () => pick(["@advice ", '@note("a") ', '@if("") ', "// why\n"])) : [];
    const clauses = Array.from(
      { length: pick([0, 1, 1, 1, 1, 1, 1, 1, 2, 2]) },
      () => ` ${percent(65) ? "when" : "unless"} { ${expression("bool", 1 + below(3))} }`,
    );
    const head = commas(["principal", "action", "resource"].map(scope));
    return `${annotations.join("")}${percent(72) ? "permit" : "forbid"} (${head})${clauses.join("")};`;
  }

  return () => {
    // A verdict hides the permits once a forbid holds, so sets stay small.
    const text = [policy(), ...upTo(3, policy)].join("\n");
    const tokens = text.match(/"(?:\\.|[^"\\])*"|\w+\s*|::|[=!<>]=|&&|\|\||[^]/gu);
    return {
      policies: { staticPolicies: percent(12) ? damage(tokens, TOKENS.map((token) => `${token} `)) : text },
      principal: pick(ENTITIES),
      action: pick(ACTIONS),
      resource: pick(ENTITIES),
      context: attributes(1, 92),
      entities: [...hierarchy(ENTITIES, 50), ...hierarchy(ACTIONS, 0)],
    };
  };
}
