import { helmReleaseOf, installedBy, UnreadableHelmRecord } from "../kinds/helm-record.js";
import { append, upsert } from "../model/collections.js";
import { formatId } from "../model/id.js";
import { groupOf, type KubeObject } from "../model/object.js";
import type { TypeIndex } from "../model/resource-type.js";
import { releaseOf } from "../resourceset/filter.js";
import type { Member } from "./graph.js";

interface Newest {
  revision: number;
  read(): KubeObject;
}

/** Knows what each Helm release installed. A release is written `NAMESPACE/NAME`. */
export class Releases {
  /** By record ID. */
  readonly #releaseOf = new Map<string, string>();
  readonly #newest = new Map<string, Newest>();
  /** The objects that Helm has marked as a release's. */
  readonly #marked = new Map<string, string[]>();
  readonly #listed = new Map<Newest, Listed>();

  constructor(private readonly types: TypeIndex) {}

  /** `read` is given for a record. */
  add(member: Member, object: KubeObject, read: (() => KubeObject) | undefined): void {
    const release = read ? helmReleaseOf(member) : releaseOf(object);
    if (release && !read) append(this.#marked, release, member.id);
    if (!release || !read) return;
    this.#releaseOf.set(member.id, release);
    // After a failed upgrade, the deployed revision is what runs.
    const rank = object.metadata.labels?.status === "deployed" ? 2 ** 32 : 0;
    const revision = rank + Number(/\d+$/.exec(member.name)?.[0]);
    if (revision > (this.#newest.get(release)?.revision ?? -1)) this.#newest.set(release, { revision, read });
  }

  ofRecord(id: string): string | undefined {
    return this.#releaseOf.get(id);
  }

  /** The releases that objects are marked with, by the namespace that they were installed into. */
  byNamespace(): Map<string, string[]> {
    const releases = new Map<string, string[]>();
    for (const release of this.#marked.keys()) append(releases, release.slice(0, release.indexOf("/")), release);
    return releases;
  }

  /** Flux keeps the records of other namespaces' releases in its own. */
  isElsewhere(release: string): boolean {
    return !release.startsWith(`${this.#read(release)?.namespace ?? release.split("/")[0]}/`);
  }

  /** IDs, some of which may not exist. Helm does not mark hooks, or the files in a chart's `crds` folder. */
  objectsOf(release: string): string[] {
    return [...(this.#marked.get(release) ?? []), ...(this.#read(release)?.ids ?? [])];
  }

  /** A record is decoded only when it is asked about. */
  #read(release: string): Listed | undefined {
    const newest = this.#newest.get(release);
    return newest && upsert(this.#listed, newest, () => this.#list(newest.read()));
  }

  #list(record: KubeObject): Listed {
    try {
      const { namespace = record.metadata.namespace, objects } = installedBy(record);
      const ids = objects.flatMap(({ apiVersion, kind, metadata }) => {
        const type = this.types.ofGroupKind(groupOf(apiVersion), kind);
        if (!type || typeof metadata.name !== "string") return [];
        const place = type.namespaced ? metadata.namespace || namespace : undefined;
        return formatId({ resource: type.resource, namespace: place, name: metadata.name });
      });
      return { namespace, ids };
    } catch (error) {
      if (error instanceof UnreadableHelmRecord) return { namespace: record.metadata.namespace, ids: [] };
      throw error;
    }
  }
}

interface Listed {
  namespace: string | undefined;
  ids: string[];
}
