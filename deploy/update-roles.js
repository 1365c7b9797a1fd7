// Rewrites chart/roles from the compiled sources, since a chart cannot run `kubestow sets rbac`:
//
//   node deploy/update-roles.js [FOLDER]
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { DEFAULT_STATE_NAMESPACE } from "../dist/kube/options.js";
import { isBuiltin } from "../dist/model/builtin-types.js";
import { EVERYTHING } from "../dist/rbac/grant.js";
import { needsOfBackup, needsOfPreserve } from "../dist/rbac/needs.js";
import { rolesFor } from "../dist/rbac/roles.js";
import { catalogue } from "../dist/resourceset/catalogue.js";
import { loadKubernetesRules } from "../dist/resourceset/kubernetes-rules.js";
import { loadSet } from "../dist/resourceset/load.js";
import { loadManagers } from "../dist/resourceset/managers.js";
import { setOf } from "../dist/resourceset/resolve.js";

const folder = process.argv[2] ?? fileURLToPath(new URL("chart/roles", import.meta.url));
const [kubernetes, { managers }] = await Promise.all([loadKubernetesRules(), loadManagers()]);

/** All in one ClusterRole, because a Role would need its namespace to exist. */
function rulesOf(grants) {
  const everywhere = grants.map((grant) => ({ ...grant, namespace: undefined }));
  return rolesFor(everywhere, "")[0]?.rules ?? [];
}

function write(name, rules) {
  const text = stringify(rules, { aliasDuplicateObjects: false, lineWidth: 0 });
  const compact = text.replace(
    /:\n((?: {6}- .*\n)+)/g,
    (_, items) =>
      `: [${items
        .trim()
        .slice(2)
        .split(/\n +- /)
        .join(", ")}]\n`,
  );
  writeFileSync(join(folder, `${name}.yaml`), `# Written by deploy/update-roles.js.\n${compact}`);
}

const needs = [];
for (const pinned of catalogue().flatMap(({ name, versions }) => versions.map((version) => `${name}@${version}`))) {
  const { set } = await loadSet(pinned);
  const { grants } = needsOfBackup({ set, stateNamespace: DEFAULT_STATE_NAMESPACE }, kubernetes);
  needs.push({ pinned, backup: grants, preserve: needsOfPreserve(set, managers).grants });
}

// One product's references can lead to another's kinds. Whoever may list everything learns nothing new from a `get`.
const familiar = needs
  .flatMap(({ backup }) => backup)
  .filter(({ resource }) => resource !== EVERYTHING && !isBuiltin(resource))
  .map(({ resource }) => ({ resource, verbs: ["get"] }));

mkdirSync(folder, { recursive: true });
for (const { pinned, backup, preserve } of needs) {
  const listsEverything = backup.some(({ resource }) => resource === EVERYTHING);
  write(pinned, { backup: rulesOf([...backup, ...(listsEverything ? familiar : [])]), preserve: rulesOf(preserve) });
}

// For a custom set: what `preserve` needs besides reading the preserved objects.
const anySet = setOf([]);
anySet.restore.preserve = [{ resources: ["namespaces."] }];
write("custom", {
  backup: [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }],
  preserve: rulesOf(needsOfPreserve(anySet, managers).grants),
});
