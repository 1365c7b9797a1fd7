import type { KubeObject, RawObject } from "../model/object.js";

export interface ListPage {
  count: number;
  revision: string | undefined;
  continueToken: string | undefined;
  /** Parsed one at a time, so that a page costs little more than its bytes. */
  objects: Iterable<RawObject>;
}

interface Envelope {
  apiVersion?: string;
  kind?: string;
  metadata?: { resourceVersion?: string; continue?: string };
}

const [QUOTE, BACKSLASH, OPEN_MAP, CLOSE_MAP, OPEN_LIST, CLOSE_LIST] = [...Buffer.from('"\\{}[]')];

/** Cuts a list into its items without re-encoding them. Throws a SyntaxError for a body that is cut short. */
export function parseListPage(body: Buffer): ListPage {
  const bounds = itemBounds(body);
  const rest =
    bounds.length > 0 ? body.toString("utf8", 0, bounds[0]) + body.toString("utf8", bounds.at(-1)) : `${body}`;
  const envelope = JSON.parse(rest) as Envelope;
  if (typeof envelope?.kind !== "string" || !("items" in envelope)) throw new SyntaxError("it is not a list");
  return {
    count: bounds.length / 2,
    revision: envelope.metadata?.resourceVersion,
    continueToken: envelope.metadata?.continue || undefined,
    objects: items(body, bounds, envelope),
  };
}

function* items(body: Buffer, bounds: number[], envelope: Envelope): Iterable<RawObject> {
  // The items of a built-in kind do not say what they are.
  const type = { kind: envelope.kind?.replace(/List$/, ""), apiVersion: envelope.apiVersion };
  const opening = Buffer.from(`${JSON.stringify(type).slice(0, -1)},`);
  for (let index = 0; index < bounds.length; index += 2) {
    const bytes = body.subarray(bounds[index], bounds[index + 1]);
    const view = JSON.parse(bytes.toString()) as KubeObject;
    if (view.kind !== undefined) yield { bytes, view };
    else yield { bytes: Buffer.concat([opening, bytes.subarray(1)]), view: Object.assign(view, type) };
  }
}

/** The start and the end of each map in the envelope's one list. */
function itemBounds(body: Buffer): number[] {
  const bounds: number[] = [];
  let depth = 0;
  let inItems = false;
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === QUOTE) {
      at = endOfString(body, at);
    } else if (byte === OPEN_MAP || byte === OPEN_LIST) {
      if (depth === 1) inItems = byte === OPEN_LIST;
      if (depth++ === 2 && inItems) bounds.push(at);
    } else if (byte === CLOSE_MAP || byte === CLOSE_LIST) {
      if (--depth === 2 && inItems) bounds.push(at + 1);
    }
  }
  if (depth !== 0) throw new SyntaxError("the list is cut short");
  return bounds;
}

function endOfString(body: Buffer, start: number): number {
  let at = start + 1;
  // Most strings are short keys; a native search pays off only for long values.
  for (const near = Math.min(at + 48, body.length); at < near; at++) {
    if (body[at] === QUOTE) return at;
    if (body[at] === BACKSLASH) at++;
  }
  for (; ; at++) {
    at = body.indexOf(QUOTE as number, at);
    if (at < 0) return body.length;
    let backslashes = 0;
    while (body[at - 1 - backslashes] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
}
