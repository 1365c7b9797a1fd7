import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { textAt } from "../json/path.js";
import { type Address, type Cluster, ignoring } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import { OWN_MANAGER } from "../model/field-ownership.js";
import type { KubeObject } from "../model/object.js";
import { STATE_LABELS } from "./state-map.js";

const LEASE_SECONDS = 10;
const RENEW_MS = 2000;
const WATCH_MS = 500;
const RELEASE_MS = 3000;

/** A Lease that keeps two runs from writing to one cluster at once. */
export class Lock {
  readonly #holder = `${hostname()}-${randomBytes(4).toString("hex")}`;
  readonly #lost = new AbortController();
  readonly #done = new AbortController();
  readonly #address: Address;
  #lease: KubeObject | undefined;

  constructor(
    private readonly cluster: Cluster,
    namespace: string,
  ) {
    this.#address = { resource: "leases.coordination.k8s.io", version: "v1", namespace, name: "kubestow" };
  }

  /** Aborts if another run takes the lock over. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  async isTaken(): Promise<boolean> {
    return (await this.cluster.get(this.#address)) !== undefined;
  }

  /** Takes over from a holder that has stopped renewing, which it judges by this machine's clock alone. */
  async acquire(journal: Journal): Promise<void> {
    let first: { lease: KubeObject; seenAt: number } | undefined;
    let hasRenewed = false;
    while (!this.#lease) {
      const lease = (await this.cluster.get(this.#address))?.view;
      if (lease && holderOf(lease) === this.#holder) {
        // The claim's answer was lost. A rival may have timed it out meanwhile, and one renewal settles that.
        if (hasRenewed) this.#lease = lease;
        else await this.#claim(lease);
        hasRenewed = true;
      } else if (!lease || !holderOf(lease)) {
        await this.#claim(lease);
      } else if (!first) {
        first = { lease, seenAt: this.cluster.now() };
        journal.note(`${holderOf(lease)} holds the lock; waiting up to ${LEASE_SECONDS} seconds to see if it is alive`);
      } else if (lease.metadata.resourceVersion !== first.lease.metadata.resourceVersion) {
        const message = `another kubestow run (${holderOf(lease)}) is writing to ${this.cluster.server}`;
        throw new KubestowError("locked", message, { hint: "wait for it to end, or stop it" });
      } else if (this.cluster.now() - first.seenAt > LEASE_SECONDS * 1000) {
        await this.#claim(lease);
      } else {
        await this.cluster.pause(WATCH_MS);
      }
    }
    this.#keepRenewing().catch(() => {});
  }

  async release(): Promise<void> {
    this.#done.abort();
    if (!this.#lease || this.lost.aborted) return;
    // A lock that cannot be removed runs out by itself.
    await this.#remove(this.cluster.withSignal(AbortSignal.timeout(RELEASE_MS), true)).catch(() => {});
  }

  /** A takeover keeps the Lease's UID, so only the holder's name tells whether it is still this run's. */
  async #remove(cluster: Cluster): Promise<void> {
    const lease = (await cluster.get(this.#address))?.view;
    if (lease && holderOf(lease) === this.#holder) await cluster.delete(this.#address, lease.metadata);
  }

  async #claim(current: KubeObject | undefined, cluster = this.cluster): Promise<void> {
    const { name, namespace = "" } = this.#address;
    const renewTime = new Date().toISOString().replace("Z", "000Z");
    const body = {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name, namespace, labels: STATE_LABELS, ...current?.metadata },
      spec: { holderIdentity: this.#holder, leaseDurationSeconds: LEASE_SECONDS, renewTime },
    };
    const options = { manager: OWN_MANAGER };
    const written = current
      ? await cluster.replace(this.#address, body, options).catch(ignoring(404, 409))
      : await cluster.create(this.#address, body, options).catch(ignoring(409));
    this.#lease = written?.object ?? this.#lease;
  }

  async #keepRenewing(): Promise<void> {
    for (;;) {
      await this.cluster.withSignal(this.#done.signal, true).pause(RENEW_MS);
      // A renewal that stalls is dropped for the next, which still comes within the lease's time.
      const cluster = this.cluster.withSignal(
        AbortSignal.any([this.#done.signal, AbortSignal.timeout(RENEW_MS * 1.5)]),
        true,
      );
      try {
        const lease = (await cluster.get(this.#address))?.view;
        if (!lease || holderOf(lease) !== this.#holder) break;
        await this.#claim(lease, cluster);
      } catch {
        // An outage takes nothing away: the next renewal shows whether the lock is still this run's.
      }
    }
    const hint = "let that run finish, then run this one again";
    this.#lost.abort(
      new KubestowError("lock-lost", "another kubestow run has taken over the cluster's lock", { hint }),
    );
  }
}

function holderOf(lease: KubeObject): string | undefined {
  return textAt(lease, "spec", "holderIdentity");
}
