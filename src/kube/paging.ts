import { type ApiError, type Collection, hasStatus, type ListOptions } from "../model/cluster.js";
import { LIMITS } from "../model/limits.js";
import type { RawObject } from "../model/object.js";
import { apiPath, nameSelector } from "./api-path.js";
import { type Request, ResponseTooLarge } from "./exchange.js";
import { type ListPage, parseListPage } from "./list-page.js";

export type Fetch = <T>(request: Request, parse: (body: Buffer) => T) => Promise<T>;

// Objects range from 200 bytes to 1.5 MB, so a page is sized by the bytes of the page before it. The server reads
// all of a page before it answers, so a first page that turns out too large wastes seconds.
const FIRST_PAGE_OBJECTS = 32;
const MAX_PAGE_OBJECTS = 2000;
const TARGET_PAGE_BYTES = 3 * 1024 * 1024;
const MAX_PAGE_BYTES = 12 * 1024 * 1024;
const NO_LIMIT = 0;
const MAX_RESTARTS = 5;
const METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/** Yields each page while the next is on its way. */
export async function* listPages(
  fetch: Fetch,
  collection: Collection,
  options: ListOptions,
): AsyncIterable<Iterable<RawObject>> {
  const pager = new Pager(fetch, collection, options);
  let coming: Promise<ListPage> | undefined = pager.next();
  while (coming) {
    const page: ListPage = await coming;
    coming = page.continueToken && !(options.atMost && page.count > 0) ? pager.next() : undefined;
    // The consumer may stop before it asks for this page.
    coming?.catch(() => {});
    yield page.objects;
  }
}

class Pager {
  #limit: number;
  #token: string | undefined;
  #revision: string | undefined;
  #restarts = 0;

  constructor(
    readonly fetch: Fetch,
    readonly collection: Collection,
    readonly options: ListOptions,
  ) {
    this.#limit = options.atMost ?? FIRST_PAGE_OBJECTS;
    this.#revision = options.revision;
  }

  async next(): Promise<ListPage> {
    for (;;) {
      try {
        const limit = this.#token || this.options.atMost ? undefined : this.#limit;
        const page = await this.fetch(this.#request(), (body) => this.#advance(parseListPage(body), body.length));
        // An aggregated API may obey the limit and offer no way to go on. Only an answer without a limit tells.
        if (!limit || page.count !== limit || page.continueToken) return page;
        this.#limit = NO_LIMIT;
      } catch (error) {
        if (error instanceof ResponseTooLarge && this.#limit > 1) this.#limit = Math.ceil(this.#limit / 32);
        else if (this.#lostRevision(error)) this.#moveOn(error);
        else throw error;
      }
    }
  }

  #request(): Request {
    const { labels, name, metadataOnly } = this.options;
    const revision = this.#token ? undefined : this.#revision;
    const path = apiPath(this.collection, {
      limit: this.#limit,
      labelSelector: labels,
      fieldSelector: nameSelector(name),
      continue: this.#token,
      resourceVersion: revision,
      resourceVersionMatch: revision && "Exact",
    });
    // An API that cannot page sends everything whatever the limit.
    const maxBytes = this.#limit > 1 ? MAX_PAGE_BYTES : 4 * LIMITS.objectBytes;
    return { method: "GET", path, accept: metadataOnly ? METADATA_ONLY : undefined, maxBytes };
  }

  #advance(page: ListPage, bytes: number): ListPage {
    this.#token = page.continueToken;
    if (page.count > 0) {
      const fitting = Math.floor((TARGET_PAGE_BYTES * page.count) / bytes);
      this.#limit = Math.max(1, Math.min(fitting, MAX_PAGE_OBJECTS, this.#limit * 8));
    }
    return page;
  }

  #lostRevision(error: unknown): error is ApiError {
    if (hasStatus(error, 410)) return Boolean(error.body.metadata?.continue) || this.#restarts < MAX_RESTARTS;
    // A kind that lives in another store refuses a revision that it has not reached, or any at all.
    const asksRevision = this.#revision !== undefined && !this.#token;
    return asksRevision && hasStatus(error, 400, 422, 500, 504) && /resource ?version/i.test(error.message);
  }

  /** With a 410 the server may offer a token that goes on from the same key; without one, start over. */
  #moveOn(error: ApiError): void {
    const offered = error.body.metadata?.continue || undefined;
    if (offered !== undefined && offered === this.#token) throw error;
    if (offered === undefined) this.#restarts++;
    this.#token = offered;
    this.#revision = undefined;
    this.options.onRevisionLost?.();
  }
}
