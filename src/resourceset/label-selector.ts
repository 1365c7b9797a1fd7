import { own } from "../json/json.js";

export type Labels = Record<string, string> | undefined;

const NAME = "[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?";
const KEY = `(?:[a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?/)?${NAME}`;
const VALUE = new RegExp(`^(?:${NAME})?$`);
const PRESENCE = new RegExp(`^(!?)\\s*(${KEY})$`);
const COMPARISON = new RegExp(`^(${KEY})\\s*(==|=|!=|<|>)\\s*(\\S*)$`);
const MEMBERSHIP = new RegExp(`^(${KEY})\\s+(in|notin)\\s*\\(([^()]*)\\)$`);

/** Compiles a label selector as kubectl's `-l` takes it; throws a SyntaxError. */
export function labelMatcher(selector: string): (labels: Labels) => boolean {
  const terms = selector.trim() === "" ? [] : selector.split(/,(?![^()]*\))/);
  const tests = terms.map((term) => termMatcher(term.trim()));
  return (labels) => tests.every(({ key, test }) => test(own(labels ?? {}, key) as string | undefined));
}

function termMatcher(term: string): { key: string; test(value: string | undefined): boolean } {
  const presence = PRESENCE.exec(term);
  if (presence) return { key: presence[2] ?? "", test: (value) => (value === undefined) === (presence[1] === "!") };

  const [, key, operator, operand = ""] = COMPARISON.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  const values = operand.split(",").map((value) => value.trim());
  const isOrder = operator === "<" || operator === ">";
  if (!key || !values.every((value) => (isOrder ? /^\d+$/ : VALUE).test(value))) {
    throw new SyntaxError(`"${term}" is not a label selector; write it like app=web, tier in (a,b) or !legacy`);
  }
  if (isOrder) {
    const sign = operator === "<" ? -1 : 1;
    return { key, test: (value = "") => /^\d+$/.test(value) && Math.sign(Number(value) - Number(operand)) === sign };
  }
  const wanted = operator !== "!=" && operator !== "notin";
  return { key, test: (value) => (value !== undefined && values.includes(value)) === wanted };
}

/** A label selector as objects hold it. */
export interface LabelSelector {
  matchLabels?: Record<string, string> | null | undefined;
  matchExpressions?: { key: string; operator: string; values?: string[] | null | undefined }[] | null | undefined;
}

export function labelText({ matchLabels, matchExpressions }: LabelSelector): string {
  const equalities = Object.entries(matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  const expressions = (matchExpressions ?? []).map(({ key, operator, values }) => {
    if (operator === "Exists") return key;
    return operator === "DoesNotExist" ? `!${key}` : `${key} ${operator.toLowerCase()} (${(values ?? []).join(",")})`;
  });
  return [...equalities, ...expressions].join(",");
}
