import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../model/errors.js";
import { FILES, writeKubeconfig, writeServerFiles } from "./files.js";
import { apiServerFlags, controllerManagerFlags, etcdFlags } from "./flags.js";
import { freePort } from "./free-port.js";
import { createPrivateFolder, type PrivateFolder } from "./private-folder.js";
import type { Programs } from "./programs.js";
import { type Endpoint, waitUntilServed } from "./readiness.js";
import { type Supervised, supervise } from "./supervise.js";

const DEFAULT_QUOTA_BYTES = 2 * 2 ** 30;
const PORT_ATTEMPTS = 6;
const DEFAULT_SERVICE_CIDR = "10.96.0.0/16";

export interface ControlPlaneOptions {
  programs: Programs;
  serviceCidr?: string | undefined;
  /** Dials nothing, whatever objects it is given, and calls no admission webhook. */
  isolated?: boolean | undefined;
  /** Whether kube-controller-manager runs. Default: true. */
  controllers?: boolean | undefined;
  /** The most that etcd may hold. Default: 2 GiB. */
  quotaBytes?: number | undefined;
  /** Stops the control plane, while it starts or later. */
  signal?: AbortSignal | undefined;
}

export interface ControlPlane extends Endpoint {
  /** The path of an administrator's kubeconfig. */
  kubeconfig: string;
  version: string;
  /** Holds etcd's plaintext data and the logs. */
  folder: string;
  inMemory: boolean;
  /** Kills the API server, awaits `whileDown`, and starts it again at the same address with the same data. */
  restartApiServer(whileDown?: () => unknown): Promise<void>;
  /** The garbage collector looks for new kinds when it starts, and otherwise only every 30 seconds. */
  restartControllers(): Promise<void>;
  /** Resolves once the programs and the folder are gone. May be called again. */
  stop(): Promise<void>;
}

/** Starts etcd, kube-apiserver and kube-controller-manager on loopback. None of it outlives this process. */
export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  options.signal?.throwIfAborted();
  const folder = await createPrivateFolder(options.quotaBytes ?? DEFAULT_QUOTA_BYTES);
  const sandbox = new Sandbox(options, folder);
  try {
    return await sandbox.start();
  } catch (error) {
    await sandbox.stop();
    options.signal?.throwIfAborted();
    throw error;
  }
}

class Sandbox {
  readonly #options: ControlPlaneOptions;
  readonly #folder: PrivateFolder;
  readonly #programs = new Map<string, Supervised>();
  readonly #stopping = new AbortController();
  #stopped: Promise<void> | undefined;

  constructor(options: ControlPlaneOptions, folder: PrivateFolder) {
    this.#options = options;
    this.#folder = folder;
  }

  async start(): Promise<ControlPlane> {
    const { programs, signal, quotaBytes = DEFAULT_QUOTA_BYTES, controllers = true } = this.#options;
    const { path: folder, inMemory } = this.#folder;
    const token = await writeServerFiles(folder);
    signal?.throwIfAborted();
    signal?.addEventListener("abort", this.#onAbort);
    this.#run("etcd", programs.etcd, etcdFlags(quotaBytes));
    const { port, endpoint } = await retryingTakenPort(async () => {
      const port = await freePort();
      const endpoint = { server: `https://127.0.0.1:${port}`, caFile: join(folder, FILES.ca), token };
      await this.#startApiServer(port, endpoint);
      return { port, endpoint };
    });
    await writeKubeconfig(folder, endpoint.server, token);
    await this.#waitFor(endpoint, "/api/v1/namespaces/default");
    if (controllers) await this.#startControllers(endpoint);
    return {
      ...endpoint,
      kubeconfig: join(folder, FILES.kubeconfig),
      version: programs.version,
      folder,
      inMemory,
      restartApiServer: (whileDown) => this.#restartApiServer(port, endpoint, whileDown),
      restartControllers: async () => {
        await this.#programs.get("kube-controller-manager")?.stop();
        await this.#startControllers(endpoint);
      },
      stop: () => this.stop(),
    };
  }

  stop(): Promise<void> {
    this.#options.signal?.removeEventListener("abort", this.#onAbort);
    this.#stopping.abort();
    this.#stopped ??= Promise.all([...this.#programs.values()].map((program) => program.stop())).then(() =>
      this.#folder.remove(),
    );
    return this.#stopped;
  }

  // A failure reaches whoever awaits stop().
  readonly #onAbort = () => void this.stop().catch(() => {});

  async #startApiServer(port: number, endpoint: Endpoint): Promise<void> {
    const { programs, serviceCidr = DEFAULT_SERVICE_CIDR, isolated = false } = this.#options;
    this.#run("kube-apiserver", programs.apiServer, apiServerFlags(port, serviceCidr, isolated));
    await this.#waitFor(endpoint, "/readyz");
  }

  async #restartApiServer(port: number, endpoint: Endpoint, whileDown?: () => unknown): Promise<void> {
    await this.#programs.get("kube-apiserver")?.stop();
    await whileDown?.();
    await retryingTakenPort(() => this.#startApiServer(port, endpoint));
  }

  async #startControllers(endpoint: Endpoint): Promise<void> {
    const { programs, isolated = false } = this.#options;
    this.#run("kube-controller-manager", programs.controllerManager, controllerManagerFlags(isolated));
    // It serves no health port here, so its first piece of work shows that it runs.
    await this.#waitFor(endpoint, "/api/v1/namespaces/default/serviceaccounts/default");
  }

  #run(name: string, program: string, flags: string[]): void {
    this.#stopping.signal.throwIfAborted();
    this.#programs.set(name, supervise(name, program, flags, this.#folder.path));
  }

  #waitFor(endpoint: Endpoint, path: string): Promise<void> {
    return waitUntilServed(endpoint, path, [...this.#programs.values()], this.#stopping.signal);
  }
}

/** Another process can take a port between our choosing it and the server's binding it. */
async function retryingTakenPort<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (codeOf(error) !== "sandbox-port" || attempt === PORT_ATTEMPTS) throw error;
      await sleep(200 * attempt);
    }
  }
}
