import { listPages } from "./paging.js";

/** A stand-in for an aggregated API that obeys a limit, and never gives a token to go on. */
async function listed(count, options = {}) {
  const all = Array.from({ length: count }, (_, index) => ({ metadata: { name: `w${index}` } }));
  let requests = 0;
  const fetch = async ({ path }, parse) => {
    requests++;
    const items = all.slice(0, Number(new URL(path, "http://localhost").searchParams.get("limit")) || undefined);
    return parse(Buffer.from(JSON.stringify({ apiVersion: "example.test/v1", kind: "WidgetList", items })));
  };
  const found = [];
  for await (const page of listPages(fetch, { resource: "widgets.example.test", version: "v1" }, options))
    found.push(...page);
  return { objects: found.length, requests };
}

test.each([
  [0, 1],
  [31, 1],
  [32, 2],
  [33, 2],
  [5000, 2],
])("all %i objects come from an API that cannot go on from a limit, in %i requests", async (objects, requests) => {
  expect(await listed(objects)).toEqual({ objects, requests });
});

test("a caller that wants only a few does not get them all", async () => {
  expect(await listed(100, { atMost: 1 })).toEqual({ objects: 1, requests: 1 });
});
