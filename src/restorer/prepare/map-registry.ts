import { setAt } from "../../json/path.js";
import { UsageError } from "../../model/errors.js";
import type { KubeObject } from "../../model/object.js";
import { fullImageName, imagesOf, parseImage, registryPath } from "./images.js";
import { badPair, Mapping, type Rewrite } from "./mapping.js";

const FLAG = "--map-registry";
const EXAMPLE = "docker.io/bitnami=registry.example.com/mirror";

const withoutSlash = (text: string) => text.replace(/\/$/, "");
const prefixOf = (text: string) => registryPath(withoutSlash(text));

export function checkRegistries(pairs: ReadonlyMap<string, string>): void {
  const earlier = new Map<string | undefined, [string, string]>();
  for (const pair of pairs) {
    const illegal = pair.find((text) => prefixOf(text) === undefined);
    if (illegal !== undefined)
      throw badPair(FLAG, pair, `"${illegal}" is not a host, or a host and a path with no tag`, EXAMPLE);
    const [old, next] = pair.map(prefixOf);
    const rival = earlier.get(old);
    if (rival && prefixOf(rival[1]) !== next) {
      const message = `${FLAG} has two values for ${old}: ${rival.join("=")} and ${pair.join("=")}`;
      throw new UsageError("usage", message, { hint: "give one of them" });
    }
    earlier.set(old, pair);
  }
}

export class RegistryMapping extends Mapping {
  readonly #prefixes: { old: string; prefix: string; repository: string | undefined; next: string }[];

  /** `placeholders` are words that stand where an image belongs, until admission replaces them. */
  constructor(
    pairs: ReadonlyMap<string, string>,
    private readonly placeholders: readonly string[],
  ) {
    super(FLAG, pairs);
    this.#prefixes = [...pairs].map(([old, next]) => {
      const prefix = prefixOf(old) ?? old;
      // `docker.io/nginx` is an account, and also the image `docker.io/library/nginx`.
      const repository = prefix.includes("/") ? parseImage(prefix)?.repository : undefined;
      return { old, prefix, repository, next: withoutSlash(next) };
    });
  }

  override mayOccurIn(text: string): boolean {
    return text.includes("image");
  }

  apply(object: KubeObject): Rewrite[] {
    return imagesOf(object).flatMap(({ path, image }) => {
      const parsed = this.placeholders.includes(image) ? undefined : parseImage(image);
      const match = parsed && this.#longestMatch(parsed.repository);
      if (!parsed || !match) return [];
      const to = match.next + match.rest + parsed.version;
      if (fullImageName(to) === fullImageName(image)) return [];
      setAt(object, path, to);
      return [{ path, from: image, to, why: this.why(match.old) }];
    });
  }

  unusedError(old: string): UsageError {
    return new UsageError(
      "no-match",
      `${FLAG} names ${old}, but no pod or pod template in the archive has such an image`,
      {
        hint: "a path matches by whole segments, and nginx is docker.io/library/nginx",
      },
    );
  }

  #longestMatch(name: string): { old: string; next: string; rest: string } | undefined {
    const matches = this.#prefixes.flatMap(({ old, prefix, repository, next }) => {
      if (name === repository) return [{ old, next, rest: "" }];
      return name.startsWith(`${prefix}/`) ? [{ old, next, rest: name.slice(prefix.length) }] : [];
    });
    for (const { old } of matches) this.unused.delete(old);
    return matches.sort((a, b) => a.rest.length - b.rest.length)[0];
  }
}
