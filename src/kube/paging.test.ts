import { listPages } from "./paging.js";

test("an aggregated API that obeys a limit but cannot go on still gives 250 objects", async () => {
  const all = Array.from({ length: 250 }, (_, index) => ({ metadata: { name: `w${index}` } }));
  const fetch = async ({ path }, parse) => {
    const items = all.slice(0, Number(/limit=(\d+)/.exec(path)[1]));
    return parse(Buffer.from(JSON.stringify({ apiVersion: "example.test/v1", kind: "WidgetList", items })));
  };
  const found = [];
  for await (const page of listPages(fetch, { resource: "widgets.example.test", version: "v1" }, {}))
    found.push(...page);
  expect(found).toHaveLength(all.length);
});
