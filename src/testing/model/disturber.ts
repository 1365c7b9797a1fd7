import { readdirSync } from "node:fs";
import { hasStatus } from "../../model/cluster.js";
import { KubestowError } from "../../model/errors.js";
import { Client, type Hook, type Request } from "../memory-cluster.js";
import { deniedBy, refusal, unreachable } from "../refusals.js";
import { type Evidence, type Exchange, isState, type Run } from "./evidence.js";
import { isHeld } from "./fields.js";
import { type Disturbance, type Fault, idAt, type Meddling, type Moment, type Side } from "./history.js";
import { markWidgetsReady, meddle } from "./meddler.js";
import { isSelected, WEBHOOK } from "./scene.js";
import { tellWrites } from "./story.js";

/** Far more than any history needs. With virtual time, a loop without end would never let a timeout fire. */
const MAX_REQUESTS = 20_000;

/** Stands between one run and the clusters: records each request, and disturbs those that the history names. */
export class Disturber {
  readonly client = new Client();
  readonly interruption = new AbortController();
  /** The files that the store had when the run was killed. */
  filesAtKill: string[] | undefined;
  readonly #counts: Record<Moment["of"], number> = { request: 0, write: 0, "object write": 0, "target write": 0 };
  readonly #down = new Set<Side>();

  constructor(
    private readonly evidence: Evidence,
    private readonly run: Run,
  ) {}

  hook(side: Side): Hook {
    return async (request, forward) => {
      if (this.#counts.request > MAX_REQUESTS) throw new Error("the run does not end");
      const due = this.#due(side, request);
      const fault = due.find((one) => one.fault)?.fault;
      const meddleNow = () => {
        for (const { meddling } of due) if (meddling) this.#meddle(meddling, request);
      };
      const deliver = () => this.#deliver(side, request, forward, fault);
      if (fault) this.#begin(fault, side, request);
      if (fault === "repeat") await deliver().catch(() => {});
      meddleNow();
      const answer = await deliver();
      if (fault === "lose answer") throw unreachable();
      return answer;
    };
  }

  #due(side: Side, { isWrite, id = "" }: Request): Disturbance[] {
    const applies = {
      request: true,
      write: isWrite,
      "object write": isWrite && isSelected(id),
      "target write": isWrite && side === "target",
    };
    const due = this.run.attempt.disturbances.filter(
      ({ moment }) => applies[moment.of] && this.#counts[moment.of] === moment.index,
    );
    for (const of of Object.keys(applies) as Moment["of"][]) if (applies[of]) this.#counts[of]++;
    return due;
  }

  #begin(fault: Fault, side: Side, { verb, id, resource }: Request): void {
    this.run.faults.push(fault);
    this.evidence.story.push(() => `  FAULT ${fault}, at the ${side}'s ${verb} ${id ?? resource ?? ""}`);
    if (fault === "outage") this.#down.add(side);
    if (fault === "interrupt") this.interruption.abort(new KubestowError("interrupted", "interrupted"));
    if (fault !== "kill") return;
    this.client.kill();
    this.filesAtKill = readdirSync(this.evidence.space.store);
  }

  #meddle({ act, object, inSource }: Meddling, request: Request): void {
    const { history, space, story } = this.evidence;
    const side = inSource && history.command === "migrate" ? "source" : "target";
    const id = this.#choose(object, side, request) ?? this.#idAt(0);
    const since = space[side].log.length;
    meddle(space[side], id, act);
    tellWrites(
      story,
      side,
      space[side].log.slice(since),
      `before ${request.verb} ${request.id ?? request.resource ?? ""}`,
    );
  }

  #choose(object: Meddling["object"], side: Side, { id }: Request): string | undefined {
    if (typeof object === "number") return this.#idAt(object);
    if (object === "requested") return id && isSelected(id) ? id : undefined;
    if (object !== "held") return object;
    return [...this.evidence.space[side].api.storage.all()].find(([one, body]) => isHeld(one, body))?.[0];
  }

  async #deliver(side: Side, request: Request, forward: () => Promise<unknown>, fault: Fault | undefined) {
    const { history, space, story } = this.evidence;
    const cluster = space[side];
    if (side === "target" && history.rules.stage === "widgets, with a gate") markWidgetsReady(cluster);
    const since = cluster.log.length;
    const files = request.isWrite ? readdirSync(space.store) : [];
    const revision = Number(request.options?.revision ?? since);
    const otherRevision = space[side === "source" ? "target" : "source"].log.length;
    const exchange: Exchange = { side, request, isAnswered: false, revision, otherRevision, writes: [], files };
    this.run.exchanges.push(exchange);
    this.#refuse(side, request, fault);
    // The server acts within this call, so what the log gains is this request's doing.
    const answering = forward();
    exchange.writes = cluster.log.slice(since).filter((write) => !isState(write));
    tellWrites(story, side, exchange.writes);
    exchange.isAnswered = await answering.then(
      () => true,
      (error) => hasStatus(error, 404),
    );
    return answering;
  }

  #refuse(side: Side, { verb, id }: Request, fault: Fault | undefined): void {
    if (this.#down.has(side)) throw unreachable();
    if (fault === "refuse") throw refusal(403, "Forbidden", "forbidden: this user may not do that");
    if (fault === "fail") throw refusal(500, "InternalError", "etcdserver: request timed out");
    const { denied } = this.run.attempt;
    if (side === "target" && verb !== "get" && denied !== undefined && id === this.#idAt(denied))
      throw deniedBy(WEBHOOK);
  }

  #idAt(index: number): string {
    return idAt(this.evidence.history, index);
  }
}
