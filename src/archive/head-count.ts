import { LIMITS, overLimit } from "../model/limits.js";
import { BodyStore } from "./body-store.js";
import type { Member } from "./member.js";

/** The manifest, the summary and the signature. */
const OTHER_MEMBERS = 3;

/**
 * Passes on the members, but once there are many, only after it has counted the rest. An archive with too many is then
 * refused without parsing them, and without an index of them in memory.
 */
export async function* countedFirst(members: AsyncIterable<Member>): AsyncIterable<Member> {
  const spool = new BodyStore(0);
  const times: number[] = [];
  let count = 0;
  try {
    for await (const member of members) {
      if (++count > LIMITS.objects + OTHER_MEMBERS) throw overLimit(`it holds more than ${LIMITS.objects} objects`);
      if (count <= LIMITS.objects / 8) {
        yield member;
        continue;
      }
      spool.put(Buffer.from(member.name));
      spool.put(member.content);
      times.push(member.mtime?.getTime() ?? 0);
    }
    for (const [index, time] of times.entries())
      yield { name: spool.get(2 * index).toString(), content: spool.get(2 * index + 1), mtime: new Date(time) };
  } finally {
    spool.close();
  }
}
