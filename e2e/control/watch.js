// What a cluster's controllers get to see, from watch streams.
import { setMaxListeners } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:https";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually, onCleanUp } from "../support/index.js";
import { keyOf, revisionOf } from "./history.js";

let arrivals = 0;

/** The API paths of the collections that hold these objects, as `cluster` serves them. */
export async function collectionsOf(cluster, objects) {
  const samples = new Map(objects.map((object) => [`${object.kind}/${object.metadata.namespace}`, object]));
  const paths = await Promise.all([...samples.values()].map(cluster.pathOf));
  return paths.map((path) => path.slice(0, path.lastIndexOf("/")));
}

/** Watches collections, also those that are not served yet. `react(object)` plays a controller. */
export async function watch(cluster, collections, react = (_object) => {}) {
  const events = new Map();
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const faults = [];
  const newest = new Map();
  const note = (type, object) => {
    const name = `${keyOf(object)}@${revisionOf(object)}`;
    if (!events.has(name)) events.set(name, { type, object, arrival: ++arrivals });
    newest.set(keyOf(object), revisionOf(object));
    Promise.resolve(type !== "DELETED" && react(object)).catch((error) => faults.push(error));
  };

  async function follow(path) {
    while (!signal.aborted) {
      const response = await open(cluster, `${path}?watch=true&resourceVersion=0`, signal);
      for await (const line of createInterface({ input: response })) {
        const { type, object } = response.statusCode === 200 ? JSON.parse(line) : { type: "ERROR" };
        if (type !== "ERROR") note(type, object);
      }
      // The kind is not served yet, or the server ended the watch.
      await sleep(200);
    }
  }

  /** Every change so far, in the order of the cluster's store. */
  async function history() {
    const lists = await Promise.all(collections.map(cluster.find));
    const withKind = ({ kind, items }) => items.map((item) => ({ ...item, kind: kind.replace(/List$/, "") }));
    const expected = lists.filter(Boolean).flatMap(withKind);
    const isSeen = (object) => newest.get(keyOf(object)) >= revisionOf(object);
    await eventually(() => faults.length > 0 || expected.every(isSeen), { timeout: 20_000 });
    if (faults.length > 0) throw faults[0];
    return [...events.values()].sort((a, b) => revisionOf(a.object) - revisionOf(b.object));
  }

  for (const path of collections) follow(path).catch((error) => signal.aborted || faults.push(error));
  const stop = () => stopping.abort();
  onCleanUp(stop);
  await history();
  return { history, stop };
}

function open({ server, caFile, token }, path, signal) {
  const options = { ca: readFileSync(caFile), headers: { authorization: `Bearer ${token}` }, signal };
  return new Promise((resolve, reject) => get(server + path, options, resolve).on("error", reject));
}
