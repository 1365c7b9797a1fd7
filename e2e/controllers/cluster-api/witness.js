// @ts-check
// What both management clusters' controllers got to see of one namespace, from start to end.
import { watch } from "../../control/watch.js";
import { collection } from "./managed.js";

const KEYS = /-(ca|proxy|sa|kubeconfig)$/;

/** @type {(clusters: any[], namespace: string) => Promise<{ keys(): Promise<Record<string, number>>, machines(): Promise<{ seen: number, deleted: number }> }>} */
export async function witness(clusters, namespace) {
  const paths = ["Secret", "Machine"].map((kind) => collection(kind, namespace));
  const watchers = await Promise.all(clusters.map((cluster) => watch(cluster, paths)));
  /** @type {(kind: string) => Promise<any[]>} */
  async function versionsOf(kind) {
    const events = (await Promise.all(watchers.map(({ history }) => history()))).flat();
    return events.map(({ object }) => object).filter((object) => object.kind === kind);
  }
  /** @param {unknown[]} values */
  const distinct = (values) => new Set(values).size;
  return {
    /** By the Secret's name: how many values each authority, signing key and kubeconfig has had. */
    async keys() {
      const secrets = (await versionsOf("Secret")).filter(({ metadata }) => KEYS.test(metadata.name));
      /** @param {string} name */
      const valuesOf = (name) =>
        secrets.filter(({ metadata }) => metadata.name === name).map(({ data }) => JSON.stringify(data));
      return Object.fromEntries(secrets.map(({ metadata: { name } }) => [name, distinct(valuesOf(name))]));
    },
    /** Counts names. A Machine shows here before the cloud hears of it. */
    async machines() {
      const all = (await versionsOf("Machine")).map(({ metadata }) => metadata);
      const deleted = all.filter(({ deletionTimestamp }) => deletionTimestamp);
      return { seen: distinct(all.map(({ name }) => name)), deleted: distinct(deleted.map(({ name }) => name)) };
    },
  };
}
