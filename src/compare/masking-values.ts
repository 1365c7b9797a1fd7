import { isMap } from "../json/json.js";
import { getAt } from "../json/path.js";

/** Whether an annotation may be a whole copy of its object, as appliers keep: JSON, or base64 of gzip. */
export function mayBeCopy(annotation: string): boolean {
  return /^\s*[{[]|^H4sI/.test(annotation);
}

/** The values in a Secret or in a merge patch for one, with the earlier ones that its annotations keep. */
export function secretValues(secret: unknown): Buffer[] {
  const textsAt = (...path: string[]) => {
    const map = getAt(secret, path);
    return isMap(map) ? Object.values(map).flatMap((value) => (value === null ? [] : String(value))) : [];
  };
  return [
    ...textsAt("data").flatMap(decoded),
    ...textsAt("stringData").map((text) => Buffer.from(text)),
    ...textsAt("metadata", "annotations").filter(mayBeCopy).flatMap(valuesInCopy),
  ];
}

/** A patch may have put plain text where base64 belongs. */
function decoded(text: string): Buffer[] {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text ? [bytes] : [bytes, Buffer.from(text)];
}

/** A copy that cannot be taken apart is secret as a whole. */
function valuesInCopy(annotation: string): Buffer[] {
  try {
    const copy: unknown = JSON.parse(annotation);
    if (getAt(copy, ["kind"]) === "Secret" || getAt(copy, ["data"])) return secretValues(copy);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  return [Buffer.from(annotation)];
}
