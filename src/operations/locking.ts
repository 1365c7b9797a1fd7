import { Lock } from "../holds/lock.js";
import { type Cluster, hasStatus } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import type { Journal } from "../model/events.js";

export interface Locking {
  namespace: string;
  signal: AbortSignal | undefined;
  /** Go on with a warning where the user may not take the lock. */
  optional?: boolean;
}

/** Runs `use` while no other kubestow writes to the cluster. Its requests stop if the lock is lost. */
export async function withLock<T>(
  cluster: Cluster,
  { namespace, signal, optional }: Locking,
  journal: Journal,
  use: (cluster: Cluster, signal: AbortSignal) => Promise<T>,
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
    return await use(cluster.withSignal(guarded), guarded);
  } catch (error) {
    throw guarded.aborted ? guarded.reason : error;
  } finally {
    await lock.release();
  }
}
