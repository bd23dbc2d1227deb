const TOKEN = /[ \t\r\n]*("(?:[^"\\\n]|\\.)*"|[-+.\w]+|[^]|$)/y;

export class JsonFault extends Error {
  constructor(message, offset) {
    super(message);
    this.offset = offset;
  }
}

/** Where each value of a JSON text begins, by JSON pointer. Broken JSON throws a JsonFault. */
export function locate(text) {
  const offsets = new Map();
  let token = "";
  let offset = 0;

  function advance() {
    TOKEN.lastIndex = offset + token.length;
    token = TOKEN.exec(text)[1];
    offset = TOKEN.lastIndex - token.length;
  }

  function fail(expected) {
    const found = token ? token.slice(0, 30) : "the end";
    throw new JsonFault(`This is not JSON: expected ${expected}, but found ${found}`, offset);
  }

  function scalar(expected) {
    try {
      const parsed = JSON.parse(token);
      advance();
      return parsed;
    } catch {
      return fail(expected);
    }
  }

  function key() {
    if (token[0] !== '"') fail("a name in double quotes");
    const name = scalar("a name in double quotes");
    if (token !== ":") fail("a colon");
    advance();
    return name.replaceAll("~", "~0").replaceAll("/", "~1");
  }

  function value(pointer) {
    offsets.set(pointer, offset);
    const close = { "{": "}", "[": "]" }[token];
    if (typeof close !== "string") return scalar("a value");
    advance();
    for (let index = 0; token !== close; index++) {
      if (index && token !== ",") fail(`a comma or ${close}`);
      if (index) advance();
      value(`${pointer}/${close === "}" ? key() : index}`);
    }
    return advance();
  }

  advance();
  value("");
  if (token) fail("the end");
  return offsets;
}

/** The offset of `pointer`, or of the closest thing around it when it names something absent. */
export function nearest(offsets, pointer) {
  return (
    offsets.get(pointer) ??
    nearest(offsets, pointer.slice(0, Math.max(0, pointer.lastIndexOf("/"))))
  );
}
