import type { Archive } from "../archive/archive.js";
import { append } from "../model/collections.js";
import { graphOf } from "./choose.js";
import { BINDINGS, ROLES } from "./operators.js";

/** An object that is not restored, and one that does not work without it. IDs are the archive's. */
export interface Lack {
  id: string;
  by: string;
  verb: "serves" | "is needed by" | "was installed with";
}

/**
 * What exists for the restored objects from outside their namespace, or grants them rights, with what that refers to.
 * Whoever picks objects within a namespace can see the rest of it, and may do without a Service or an autoscaler.
 */
export async function serversOf(archive: Archive, restored: ReadonlySet<string>): Promise<Lack[]> {
  const isNeeded = ({ id, resource, namespace }: { id: string; resource: string; namespace?: string | undefined }) =>
    restored.has(id) || !namespace || BINDINGS.includes(resource) || ROLES.includes(resource);
  const graph = await graphOf(archive, [...archive.objects.entries.values()].filter(isNeeded));
  const lacks: Lack[] = [];
  for (const { member, serves, uses } of graph.link().values()) {
    const isBinding = BINDINGS.includes(member.resource);
    const served = serves.filter(
      (one) =>
        restored.has(one.member.id) && (isBinding || one.member.namespace !== member.namespace || !member.namespace),
    );
    if (served.length === 0 || restored.has(member.id)) continue;
    for (const one of served) lacks.push({ id: member.id, by: one.member.id, verb: "serves" });
    for (const one of uses.filter((other) => ROLES.includes(other.member.resource)))
      lacks.push({ id: one.member.id, by: member.id, verb: "is needed by" });
  }
  const records = new Map<string, string[]>();
  for (const id of restored) {
    const release = graph.releases.ofRecord(id);
    if (release) append(records, release, id);
  }
  for (const [release, [by = ""]] of records) {
    for (const id of graph.releases.isElsewhere(release) ? [] : graph.releases.objectsOf(release)) {
      const entry = archive.objects.entries.get(id);
      if (entry && !release.startsWith(`${entry.namespace}/`)) lacks.push({ id, by, verb: "was installed with" });
    }
  }
  return lacks.filter(({ id }) => !restored.has(id));
}
