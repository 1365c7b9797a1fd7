import { crdId, parseId } from "../../../model/id.js";
import type { KubeObject } from "../../../model/object.js";
import type { Write } from "../../storage.js";
import type { Evidence, Exchange, Run } from "../evidence.js";
import { CONTENT, type Field, fieldsSetBy, isDeletion, isOurs, uidOf } from "../fields.js";
import type { History, Side } from "../history.js";
import { isMadeByCluster } from "../scene.js";

/** A write of kubestow's, or a cascade from one of its deletions. */
export interface OwnWrite extends Write {
  side: Side;
  /** Of its request, in the run. */
  position: number;
  files: string[];
}

/** Answers the questions that several promises ask about one run. */
export class RunView {
  readonly history: History;
  readonly writes: OwnWrite[];
  /** The runs of the same command up to this one: together they are one restore. */
  readonly series: Run[];

  constructor(
    readonly evidence: Evidence,
    readonly run: Run,
  ) {
    this.history = evidence.history;
    this.writes = ownWrites(run);
    this.series = evidence.runs
      .slice(0, evidence.runs.indexOf(run) + 1)
      .filter(({ command }) => command === run.command);
  }

  get isRelease(): boolean {
    return this.run.command.startsWith("release");
  }

  objectAt(side: Side, id: string, revision = this.run.end[side]): KubeObject | undefined {
    return this.logOf(side, id, revision).at(-1)?.after;
  }

  /** All writes to an ID, by anybody, up to a revision. */
  logOf(side: Side, id: string, revision = this.run.end[side]): Write[] {
    return this.evidence.space[side].log.filter((write) => write.id === id && write.revision <= revision);
  }

  /** The writes of others during the run. */
  othersWrites(side: Side, id: string): Write[] {
    return this.logOf(side, id).filter((write) => write.revision > this.run.start[side] && !isOurs(write));
  }

  lastToSet(side: Side, id: string, field: Field, revision?: number): Write | undefined {
    return this.logOf(side, id, revision).findLast((write) => fieldsSetBy(write, [field]).length > 0);
  }

  /** Whether this restore made a write in the target, in this run or an earlier one. */
  isOfSeries(write: Write | undefined): boolean {
    return write !== undefined && isOurs(write) && write.revision > (this.series[0]?.start.target ?? 0);
  }

  creationOf(side: Side, write: Write): Write | undefined {
    return this.logOf(side, write.id).find((one) => uidOf(one) === uidOf(write));
  }

  /**
   * Whether kubestow could not have known of a write: it came after the last look at its object before `position`.
   * That look must be a new one, made after the plan was shown and after the last object was restored.
   */
  cameAfterLastLook(side: Side, write: Write | undefined, position = this.run.exchanges.length): boolean {
    if (!write) return false;
    const earlier = this.run.exchanges.slice(0, position);
    const planned = this.run.plans.findLast((plan) => plan.position <= position)?.position ?? 0;
    const recent = earlier.slice(Math.max(planned, earlier.findLastIndex(restoresContent) + 1));
    const looks = recent.filter((exchange) => exchange.side === side && shows(exchange, write.id));
    // The windows are documented in terms of lists; a read of one object may follow for another purpose.
    const look = looks.findLast(({ request }) => request.verb === "list") ?? looks.at(-1);
    if (look) return write.revision > look.revision;
    // A kind that was defined after the last discovery has had no list.
    const discovery = recent.findLast((exchange) => exchange.side === side && exchange.request.verb === "discover");
    const [defined] = this.logOf(side, crdId(parseId(write.id).resource));
    return discovery !== undefined && defined !== undefined && defined.revision > discovery.revision;
  }

  /** Whether a cascade took an object that appeared or changed in the window between the last look and the deletion. */
  isInPruneWindow(write: OwnWrite): boolean {
    if (!write.cause) return false;
    const earlier = this.logOf("target", write.id, write.revision - 1);
    const changed = earlier.findLast((one) => !isOurs(one) && fieldsSetBy(one).length > 0);
    if (this.cameAfterLastLook("target", changed, write.position)) return true;
    const ownerUids = write.before?.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
    return this.writes.some(
      (owner) =>
        owner.revision < write.revision &&
        isDeletion(owner) &&
        ownerUids.includes(uidOf(owner) ?? "") &&
        this.isInPruneWindow(owner),
    );
  }
}

export function ownWrites({ exchanges }: Run): OwnWrite[] {
  return exchanges.flatMap(({ side, writes, files }, position) =>
    writes
      .filter((write) => isOurs(write) && !isMadeByCluster(write.id))
      .map((write) => ({ ...write, side, position, files })),
  );
}

function shows({ request, isAnswered }: Exchange, id: string): boolean {
  const { resource, namespace, name } = parseId(id);
  if (!isAnswered || request.verb !== "list") return isAnswered && request.verb === "get" && request.id === id;
  return (
    request.resource === resource &&
    (request.namespace ?? namespace) === namespace &&
    (request.options?.name ?? name) === name
  );
}

function restoresContent({ side, writes: [write] }: Exchange): boolean {
  return side === "target" && write !== undefined && !isDeletion(write) && fieldsSetBy(write, CONTENT).length > 0;
}
