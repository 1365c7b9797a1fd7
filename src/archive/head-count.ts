import { setImmediate } from "node:timers/promises";
import { LIMITS, overLimit } from "../model/limits.js";
import { BodyStore } from "./body-store.js";
import type { Member } from "./member.js";

/** The manifest, the summary and the signature. */
const OTHER_MEMBERS = 3;
/** Each batch gives its disk space back once it is passed on, and lets a signal be heard. */
const BATCHES_IN_LIMIT = 64;

interface Batch {
  /** Each member's name, then its content. */
  spool: BodyStore;
  times: number[];
}

/**
 * Passes on the members, but once there are many, only after it has counted the rest. An archive with too many is then
 * refused without parsing them, and without an index of them in memory.
 */
export async function* countedFirst(members: AsyncIterable<Member>, signal?: AbortSignal): AsyncIterable<Member> {
  const batches: Batch[] = [];
  let count = 0;
  try {
    for await (const member of members) {
      if (++count > LIMITS.objects + OTHER_MEMBERS) throw overLimit(`it holds more than ${LIMITS.objects} objects`);
      if (count <= LIMITS.objects / 8) yield member;
      else putAside(member, batches);
    }
    for (const { spool, times } of batches) {
      await setImmediate(undefined, { signal });
      for (const [index, time] of times.entries())
        yield { name: spool.get(2 * index).toString(), content: spool.get(2 * index + 1), mtime: new Date(time) };
      spool.close();
    }
  } finally {
    for (const { spool } of batches) spool.close();
  }
}

function putAside({ name, content, mtime }: Member, batches: Batch[]): void {
  let batch = batches.at(-1);
  if (!batch || batch.times.length >= LIMITS.objects / BATCHES_IN_LIMIT) {
    batch = { spool: new BodyStore(0), times: [] };
    batches.push(batch);
  }
  batch.spool.put(Buffer.from(name));
  batch.spool.put(content);
  batch.times.push(mtime?.getTime() ?? 0);
}
