import { type Cluster, hasStatus, ignoring } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import { Lock } from "./lock.js";

export interface Locking {
  namespace: string;
  signal: AbortSignal | undefined;
  /** Go on with a warning where the user may not take the lock. */
  optional?: boolean;
}

/** Runs `use` while no other kubestow writes to the cluster. `lost` aborts with the lock's loss, `signal` also with the run. */
export async function withLock<T>(
  cluster: Cluster,
  { namespace, signal, optional }: Locking,
  journal: Journal,
  use: (cluster: Cluster, signal: AbortSignal, lost: AbortSignal) => Promise<T>,
): Promise<T> {
  const lock = new Lock(cluster, namespace);
  await lock.acquire(journal).catch((cause: unknown) => {
    if (!hasStatus(cause)) throw cause;
    const message = `cannot take the lock in the namespace ${namespace}: ${cause.message}`;
    const hint = "name an existing namespace where this user may write Leases and ConfigMaps with --state-namespace";
    if (!optional || cause.status === 404) throw new KubestowError(cause.code, message, { cause, hint });
    journal.warn("unlocked", `nothing keeps another restore out meanwhile: ${message}`);
  });
  const guarded = signal ? AbortSignal.any([signal, lock.lost]) : lock.lost;
  try {
    return await use(cluster.withSignal(guarded), guarded, lock.lost);
  } catch (error) {
    throw guarded.aborted ? guarded.reason : error;
  } finally {
    await lock.release();
  }
}

/** Fails if another run is writing to the cluster, and clears away the lock of one that has died. */
export async function outwaitLock(cluster: Cluster, locking: Locking, journal: Journal): Promise<void> {
  const isTaken = await new Lock(cluster, locking.namespace).isTaken().catch(ignoring(403));
  if (isTaken) await withLock(cluster, locking, journal, async () => {});
}
