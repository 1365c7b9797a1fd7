// The Pod Security Standards, for namespaces whose policy is not in force yet, so that the server cannot be asked.
// https://kubernetes.io/docs/concepts/security/pod-security-standards/
import { isMap } from "../json/json.js";
import { getAt, listAt, textAt } from "../json/path.js";
import type { KubeObject } from "../model/object.js";

export const ENFORCE = "pod-security.kubernetes.io/enforce";
export const ENFORCE_VERSION = `${ENFORCE}-version`;

const words = (text: string) => text.split(/\s+/);
const CAPABILITIES = words(`AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID
  SETPCAP SETUID SYS_CHROOT`);
const VOLUME_KEYS = words(
  "name configMap csi downwardAPI emptyDir ephemeral image persistentVolumeClaim projected secret",
);
const PROFILES = ["RuntimeDefault", "Localhost"];
/** By the minor version that first allows them. */
const SELINUX_TYPES = { 0: "container_t container_init_t container_kvm_t", 31: "container_engine_t" };
const SYSCTLS = {
  0: `kernel.shm_rmid_forced net.ipv4.ip_local_port_range net.ipv4.tcp_syncookies net.ipv4.ping_group_range
    net.ipv4.ip_unprivileged_port_start`,
  27: "net.ipv4.ip_local_reserved_ports",
  29: "net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes",
  32: "net.ipv4.tcp_rmem net.ipv4.tcp_wmem",
  37: "net.ipv4.tcp_slow_start_after_idle net.ipv4.tcp_notsent_lowat",
};

/** The names of the controls that a pod breaks at this level, in the standards of Kubernetes 1.`minor`. */
export function brokenControls(pod: KubeObject, level: string, minor: number): string[] {
  if (level === "privileged") return [];
  const controls = { ...baseline(pod, minor), ...(level === "baseline" ? {} : restricted(pod, minor)) };
  return Object.entries(controls).flatMap(([name, isBroken]) => (isBroken ? name : []));
}

function baseline(pod: KubeObject, minor: number): Record<string, boolean> {
  const containers = containersOf(pod);
  const set = (...path: string[]) => settingsOf([pod.spec, ...containers], ...path);
  const isBeyond = (allowed: Record<number, string>) => (value: unknown) =>
    !Object.entries(allowed).some(([since, list]) => Number(since) <= minor && words(list).includes(String(value)));
  const appArmorNotes = Object.entries(pod.metadata.annotations ?? {}).filter(([key]) =>
    key.startsWith("container.apparmor.security.beta.kubernetes.io/"),
  );
  const actions = containers.flatMap((one) => [
    ...["livenessProbe", "readinessProbe", "startupProbe"].map((key) => getAt(one, [key])),
    ...["postStart", "preStop"].map((key) => getAt(one, ["lifecycle", key])),
  ]);
  return {
    hostProcess: set("windowsOptions", "hostProcess").includes(true),
    "host namespaces": ["hostNetwork", "hostPID", "hostIPC"].some((key) => getAt(pod, ["spec", key]) === true),
    privileged: set("privileged").includes(true),
    "non-default capabilities": set("capabilities", "add")
      .flat()
      .some((one) => !CAPABILITIES.includes(String(one))),
    "hostPath volumes": listAt(pod, "spec", "volumes").some((one) => getAt(one, ["hostPath"])),
    hostPort: containers.some((one) => listAt(one, "ports").some((port) => getAt(port, ["hostPort"]))),
    "probe or lifecycle host":
      minor >= 34 && actions.some((one) => textAt(one, "httpGet", "host") || textAt(one, "tcpSocket", "host")),
    "AppArmor profile":
      set("appArmorProfile", "type").some(isUnconfined) ||
      appArmorNotes.some(([, value]) => !/^(?:$|runtime\/default$|localhost\/)/.test(String(value))),
    seLinuxOptions:
      set("seLinuxOptions", "type").filter(Boolean).some(isBeyond(SELINUX_TYPES)) ||
      ["user", "role"].some((key) => set("seLinuxOptions", key).some(Boolean)),
    procMount: set("procMount").some((one) => one !== "Default") && !hasOwnUsers(pod, minor),
    seccompProfile: minor >= 19 && set("seccompProfile", "type").some(isUnconfined),
    sysctls: listAt(pod, "spec", "securityContext", "sysctls")
      .map((one) => textAt(one, "name"))
      .some(isBeyond(SYSCTLS)),
  };
}

function restricted(pod: KubeObject, minor: number): Record<string, boolean> {
  const containers = containersOf(pod);
  const set = (...path: string[]) => settingsOf([pod.spec, ...containers], ...path);
  /** For each container: its own setting, or else the pod's. */
  const inForce = (...path: string[]) => containers.map((one) => settingsOf([one, pod.spec], ...path)[0]);
  const isLinux = minor < 25 || textAt(pod, "spec", "os", "name") !== "windows";
  const mayBeRoot = hasOwnUsers(pod, minor);
  const hasOtherSource = (volume: unknown) =>
    isMap(volume) && Object.keys(volume).some((key) => !VOLUME_KEYS.includes(key));
  return {
    "restricted volume types": listAt(pod, "spec", "volumes").some(hasOtherSource),
    "allowPrivilegeEscalation != false":
      minor >= 8 && isLinux && inForce("allowPrivilegeEscalation").some((one) => one !== false),
    "runAsNonRoot != true":
      !mayBeRoot && [...set("runAsNonRoot"), ...inForce("runAsNonRoot")].some((one) => one !== true),
    "runAsUser=0": minor >= 23 && !mayBeRoot && set("runAsUser").includes(0),
    procMount: set("procMount").some((one) => one !== "Default"),
    seccompProfile:
      minor >= 19 &&
      isLinux &&
      [...set("seccompProfile", "type"), ...inForce("seccompProfile", "type")].some(isUnconfined),
    "unrestricted capabilities":
      minor >= 22 &&
      isLinux &&
      (containers.some((one) => !listAt(one, "securityContext", "capabilities", "drop").includes("ALL")) ||
        set("capabilities", "add")
          .flat()
          .some((one) => one !== "NET_BIND_SERVICE")),
  };
}

function containersOf(pod: KubeObject): unknown[] {
  return [...listAt(pod, "spec", "initContainers"), ...listAt(pod, "spec", "containers")];
}

/** The values that the security contexts of these containers, or of a pod's spec, have at `path`. */
function settingsOf(holders: readonly unknown[], ...path: string[]): unknown[] {
  return holders.map((one) => getAt(one, ["securityContext", ...path])).filter((one) => (one ?? null) !== null);
}

function isUnconfined(profile: unknown): boolean {
  return !PROFILES.includes(String(profile));
}

function hasOwnUsers(pod: KubeObject, minor: number): boolean {
  return minor >= 35 && getAt(pod, ["spec", "hostUsers"]) === false;
}
