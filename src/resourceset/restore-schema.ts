import * as z from "zod";
import { isMap, type JsonMap } from "../json/json.js";
import { parsePathPattern } from "../json/path-pattern.js";
import { DURATION } from "../model/duration.js";
import { fieldMatcher } from "./field-selector.js";
import { reference } from "./reference-schema.js";
import { compileRegex } from "./regex.js";
import { LAST_STAGE } from "./restore-rules.js";
import { expression, glob, requiring, selector, selectorShape, why } from "./selector-schema.js";
import { compileTemplate } from "./template.js";

const path = expression(parsePathPattern);
const pointer = z.string().regex(/^\//, "a JSON pointer starts with /, as in /spec/replicas");
// Passed through as it is: zod's records drop a __proto__ key.
const mergePatch = z.custom<JsonMap>(isMap, "expected a map").meta({ type: "object" });
const list = <T extends z.ZodType>(item: T, description: string) => z.array(item).default([]).describe(description);

const jsonOperation = z
  .strictObject({
    op: z.enum(["add", "remove", "replace", "move", "copy", "test"]),
    path: pointer,
    from: pointer.optional(),
    value: z.unknown().optional(),
  })
  .refine(({ op, from }) => from !== undefined || (op !== "move" && op !== "copy"), 'this operation needs "from"')
  .refine(
    ({ op, value }) => value !== undefined || !["add", "replace", "test"].includes(op),
    'this operation needs "value"',
  );

const skip = z.strictObject({
  ...selectorShape,
  provided: z
    .strictObject({
      references: z.array(reference).min(1).describe("Each target must be in the archive or in the target cluster"),
      otherwise: z.string().min(1).describe("What the user should do if one is not"),
    })
    .optional()
    .describe("For a rule that does harm while other objects are lacking: it is then not applied"),
});

const patch = z
  .strictObject({
    match: selector,
    replace: z.strictObject({ from: z.string().min(1), to: z.string() }).optional(),
    merge: mergePatch.optional(),
    json: z.array(jsonOperation).min(1).optional(),
    increment: path.optional(),
    why,
  })
  .refine(
    ({ replace, merge, json, increment }) => [replace, merge, json, increment].filter(Boolean).length === 1,
    "a patch needs exactly one of replace, merge, json and increment",
  )
  .meta({ oneOf: requiring("replace", "merge", "json", "increment") });

const controller = z.strictObject({
  resource: z.string().min(1),
  namespace: glob,
  name: glob,
  labels: selectorShape.labels,
  manages: z.array(selector).min(1).optional().describe("It is stopped only while these are restored; default: all"),
  required: z.boolean().optional().describe("false: the cluster may lack the kind in `resource`"),
  why,
});

const stage = z.strictObject({
  name: z
    .string()
    .regex(/^[\w.-]+$/, "a stage's name has letters, digits, dots and dashes")
    .refine((name) => name !== LAST_STAGE, `"${LAST_STAGE}" is the name of the stage that takes everything else`),
  match: z.array(selector).min(1),
  waitFor: z
    .string()
    .regex(/^[A-Z][A-Za-z]*$/, "write the type of a condition, such as Ready")
    .optional()
    .describe("The condition that the gate waits for in custom resources"),
  timeout: z.string().regex(DURATION, "write a duration such as 90s or 10m").optional(),
  needs: z.array(selector).optional().describe("The controllers that the gate waits for, in the target or the archive"),
  leavesHeld: z
    .array(selector)
    .optional()
    .describe("Of what it only takes along, these stay held until their own stage, and take along no references"),
  why,
});

const field = z.strictObject({ match: selector, path, why });

const uid = field.extend({
  keep: z.literal(true).optional().describe("The old UID has become a name, and must stay"),
});

const paths = z.array(path).min(1);

const inFlight = z.strictObject({
  ...selectorShape,
  evenIfPaused: z.boolean().optional().describe("The work goes on while the object or an owner is paused"),
});

const requirement = z.strictObject({
  match: selector.describe("The objects that need it; the target must serve their kinds"),
  runs: z.array(selector).min(1).optional().describe("Their controller; if the source has one, the target needs one"),
  per: z.string().min(1).optional().describe("A label on controllers and their CRDs; each value is judged by itself"),
  version: z.enum(["notOlder", "sameMinor"]).optional().describe("The target's version, against the source's"),
  versionFrom: path.optional().describe("Default: the tag of the image, or the label app.kubernetes.io/version"),
  sameNamespace: z.boolean().optional().describe("The target's must be in the namespace that the source's is in"),
  optional: z.boolean().optional().describe("It may be installed afterwards; one that the target has must still fit"),
  install: z.string().min(1).optional().describe("The next step, as in `run clusterctl init`"),
  why,
});

const checksum = z
  .strictObject({
    match: selector,
    path: path.describe("The text that contains the checksum, in hexadecimal"),
    of: paths.describe("The strings, or maps of strings, that it covers"),
    format: z.string().default("%v").describe("What is hashed, with Go's %v for each of those"),
    algorithms: z.array(z.enum(["md5", "sha1", "sha256", "sha3-224"])).min(1),
    why,
  })
  .refine(
    ({ of, format }) => format.split("%v").length === of.length + 1,
    '"format" needs one %v for each path in "of"',
  );

const record = z.strictObject({
  // A rule's paths are looked up in the kinds of its first selector.
  owner: selector,
  match: selector.describe("The objects in which a controller records each output that it made for their owner"),
  current: path.describe("The field of the owner's status that says which record counts"),
  why,
});

const mark = z.strictObject({
  path,
  resource: z
    .string()
    .min(1)
    .optional()
    .describe("The field is in another object of its namespace: <plural>[.<group>]"),
  name: expression(compileTemplate).optional().describe("That object's name, as in {value}-ca"),
});

const identity = z.strictObject({
  match: selector,
  by: z.array(mark).min(1).describe("Two of one name are different things if any of these differs"),
  why,
});

const sort = z.strictObject({
  match: selector,
  sort: z.enum(["application", "source", "cluster", "shared", "handle"]),
  fields: paths.optional().describe("With `cluster`: only these are its own. With `handle`: these name the real thing"),
  part: z
    .string()
    .min(1)
    .optional()
    .describe("With `cluster`: a job, such as DNS, for which a cluster runs one product"),
  disk: z.boolean().optional().describe("With `source`: claims have no data while the target lacks it"),
  unheld: z.boolean().optional().describe("With `handle`: no hold stops the source of a migration from acting on it"),
  why,
});

const copy = z
  .strictObject({
    match: selector,
    park: mergePatch.optional().describe("Pauses the copy until `release --id`"),
    finalizers: z.array(glob).min(1).optional().describe("With `park`: the domains of finalizers that heed the pause"),
    remove: paths.optional().describe("Fields that would tie the copy to something of the original's"),
    hosts: paths.optional().describe("The host names that it claims; it is skipped while it claims the original's"),
    skip: z.literal(true).optional(),
    why,
  })
  .refine(
    ({ park, remove, hosts, skip }) => [park, remove, hosts, skip].filter(Boolean).length === 1,
    "a rule for copies needs exactly one of park, remove, hosts and skip",
  )
  .meta({ oneOf: requiring("park", "remove", "hosts", "skip") });

const move = z
  .strictObject({
    match: selector,
    rename: paths.optional().describe("These hold the name of a namespace, or several with commas between"),
    add: paths.optional().describe("Items of a list of exclusions: the new name is added, and the old one stays"),
    keep: paths.optional().describe("Nothing here is rewritten, whatever other rules say"),
    warn: paths.optional().describe("As `keep`, with a warning where another rule would have rewritten it"),
    pin: z
      .record(path, expression(compileTemplate))
      .optional()
      .describe("Absent fields and their defaults, which are written out if the move would change one"),
    refuse: z.literal(true).optional().describe("The object fails if its namespace is moved"),
    keys: expression(compileRegex).optional().describe("Only values whose nearest key has a match of this"),
    where: z.array(expression(fieldMatcher)).min(1).optional().describe("One must hold for the map around the value"),
    pattern: expression(compileRegex)
      .refine((text) => text.includes("<namespace>"), "it needs a group (?P<namespace>...)")
      .optional()
      .describe("Where in longer text the name stands: within the group `namespace` of each match"),
    why,
  })
  .refine(
    ({ rename, add, keep, warn, pin, refuse }) => [rename, add, keep, warn, pin, refuse].filter(Boolean).length === 1,
    "a rule for moves needs exactly one of rename, add, keep, warn, pin and refuse",
  )
  .meta({ oneOf: requiring("rename", "add", "keep", "warn", "pin", "refuse") });

const sensitive = z
  .strictObject({
    match: selector,
    paths: paths.optional().describe("Everything below these is masked; with `keys`, the default is the whole object"),
    keys: expression(compileRegex).optional().describe("Only values below a key, or beside a name, that this matches"),
    why,
  })
  .refine(({ paths, keys }) => paths !== undefined || keys !== undefined, 'a sensitive rule needs "paths" or "keys"')
  .meta({ anyOf: requiring("paths", "keys") });

export const restoreRules = z.strictObject({
  skip: list(skip, "Never restored"),
  keepExisting: list(selector, "Created where absent, but the target's own is never changed"),
  preserve: list(selector, "Never deleted, never recreated"),
  neverPrune: list(selector, "Deleting one would destroy something real"),
  neverReplace: list(
    z.strictObject({ match: selector, paths, why }),
    "The object fails if the target's has other values at these paths",
  ),
  recreated: list(selector, "A controller that no hold stops makes a blank one wherever it is missing"),
  requires: list(requirement, "What the target must already run"),
  inFlight: list(inFlight, "Work that a hold would freeze; `migrate` does not start while any object matches"),
  busy: list(selector, "`migrate` waits while any object in the held source matches"),
  identities: list(identity, "How to tell that the target's object of the same name is its own"),
  boundToUid: list(selector, "Something outside the cluster knows it by its UID, so it arrives parked"),
  parkWithout: list(
    z.strictObject({
      match: selector,
      kind: z.string().min(1).describe("The kind that it needs, as <plural>[.<group>]"),
      labels: expression(compileTemplate).describe("A template for the label selector of those in its namespace"),
      why,
    }),
    "It arrives parked if the archived set did not save any of these, and the target has none",
  ),
  sorts: list(sort, "Whose object it is; the last rule that matches decides"),
  copies: list(copy, "What --copy does to keep an object from acting on the original"),
  moves: list(move, "Where --map-namespace finds the names of namespaces, and what it cannot move"),
  sensitive: list(sensitive, "Fields that are masked as the values of a Secret are"),
  patches: list(patch, "Changes made to objects on their way into the target"),
  holds: list(
    z.strictObject({ match: selector, merge: mergePatch, why }),
    "In force until the object's stage is whole",
  ),
  controllers: list(controller, "Workloads kept at 0 replicas meanwhile"),
  stages: list(stage, "Restored in this order; everything else comes after"),
  uids: list(uid, "Fields that hold another object's UID"),
  generations: list(field, "Status fields that start with the object's generation"),
  keepGeneration: list(
    z.strictObject({
      match: selector,
      alternate: z.array(mergePatch).length(2).describe("Harmless values for the same fields, which are set in turn"),
      why,
    }),
    "Objects that are changed until they have their archived generation again",
  ),
  checksums: list(checksum, "Updated when a restore rewrites what they cover"),
  records: list(record, "Restored only together with their owner's outputs"),
  tolerateDenials: list(
    z.strictObject({ match: selector, webhook: glob, why }),
    "A denial by this webhook is a warning, not a failure",
  ),
});

export type RestoreRules = z.infer<typeof restoreRules>;
export type SkipRule = z.infer<typeof skip>;
export type PatchRule = z.infer<typeof patch>;
export type ControllerRule = z.infer<typeof controller>;
export type Requirement = z.infer<typeof requirement>;
export type ChecksumRule = z.infer<typeof checksum>;
export type IdentityRule = z.infer<typeof identity>;
export type SortRule = z.infer<typeof sort>;
export type CopyRule = z.infer<typeof copy>;
export type MoveRule = z.infer<typeof move>;
export type SensitiveRule = z.infer<typeof sensitive>;
export type StageRule = z.infer<typeof stage>;

export const rulesFile = z.strictObject({
  apiVersion: z.literal("kubestow/v1"),
  kind: z.literal("RestoreRules"),
  metadata: z.looseObject({ name: z.string().optional() }).optional(),
  spec: restoreRules,
});
