// Rewrites chart/roles from the compiled sources, since a chart cannot run `kubestow sets rbac`:
//
//   node deploy/update-roles.js [FOLDER]
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { DEFAULT_STATE_NAMESPACE } from "../dist/kube/options.js";
import { needsOfBackup, needsOfPreserve } from "../dist/rbac/needs.js";
import { rolesFor } from "../dist/rbac/roles.js";
import { snapshotGrants } from "../dist/rbac/snapshots.js";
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

mkdirSync(folder, { recursive: true });
const backupRules = (set) =>
  rulesOf(needsOfBackup({ set, stateNamespace: DEFAULT_STATE_NAMESPACE }, kubernetes).grants);
const preserveRules = (set) => rulesOf(needsOfPreserve(set, managers).grants);

for (const pinned of catalogue().flatMap(({ name, versions }) => versions.map((version) => `${name}@${version}`))) {
  const { set } = await loadSet(pinned);
  write(pinned, { backup: backupRules(set), preserve: preserveRules(set) });
}

// A custom set may take anything. Its `preserve` rules are what that needs besides reading the preserved objects.
const anySet = setOf([{}]);
anySet.restore.preserve = [{ resources: ["namespaces."] }];
write("custom", { backup: backupRules(anySet), preserve: preserveRules(anySet) });

write("snapshots", { backup: rulesOf(snapshotGrants([{ resource: "persistentvolumeclaims" }])) });
