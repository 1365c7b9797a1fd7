// Image names, read as container runtimes read them.
import type { Path } from "../../json/path.js";
import { findAll, parsePathPattern } from "../../json/path-pattern.js";
import type { KubeObject } from "../../model/object.js";

const HUB = "docker.io";
const HOST = /^(?:[a-z0-9](?:[a-z0-9-]*[a-z0-9])?(?:\.[a-z0-9](?:[a-z0-9-]*[a-z0-9])?)*|\[[\da-f:]+\])(?::\d+)?$/i;
const SEGMENT = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const VERSION = /(?::\w[\w.-]{0,127})?(?:@[A-Za-z][\w+.-]*:[\da-fA-F]{32,})?$/;
/** Runtimes refuse names far shorter than this. */
const MAX_LENGTH = 1024;

const PLACES = [
  "**.containers[].image",
  "**.initContainers[].image",
  "**.ephemeralContainers[].image",
  "**.volumes[].image.reference",
].map(parsePathPattern);

/** The images of the pods and pod templates in an object, at any depth. */
export function imagesOf(object: KubeObject): { path: Path; image: string }[] {
  return PLACES.flatMap((pattern) => findAll(object, pattern)).flatMap(({ path, value }) =>
    typeof value === "string" ? [{ path, image: value }] : [],
  );
}

/** Any other first segment is an account on Docker Hub. */
function isHost(segment: string): boolean {
  return /[.:A-Z]/.test(segment) || segment === "localhost";
}

/** A host with any path, in one spelling. `undefined` if the text is not that. */
export function registryPath(text: string): string | undefined {
  const [host = "", ...path] = text.split("/");
  const isValid =
    text.length <= MAX_LENGTH && isHost(host) && HOST.test(host) && path.every((one) => SEGMENT.test(one));
  return isValid ? [host.toLowerCase().replace(/^index\.docker\.io$/, HUB), ...path].join("/") : undefined;
}

/** `nginx:1.27` has the repository `docker.io/library/nginx` and the version `:1.27`. */
export function parseImage(image: string): { repository: string; version: string } | undefined {
  if (image.length > MAX_LENGTH) return undefined;
  const version = VERSION.exec(image)?.[0] ?? "";
  const name = image.slice(0, image.length - version.length);
  const [first = "", second] = name.split("/");
  const path = registryPath(second !== undefined && isHost(first) ? name : `${HUB}/${name}`);
  return path === undefined
    ? undefined
    : { repository: path.replace(/^docker\.io\/(?=[^/]+$)/, "$&library/"), version };
}

/** Equal for two spellings of one image. */
export function fullImageName(image: string): string {
  const parsed = parseImage(image);
  return parsed ? parsed.repository + parsed.version : image;
}
