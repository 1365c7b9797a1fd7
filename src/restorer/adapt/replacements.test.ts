import { Items } from "../prepare/item.js";
import { neverReplaceTest } from "./replacements.js";

const fields = "spec.id=9007199254740993";

test.each([{ fields }, { except: [{ except: [{ fields }] }] }])(
  "the survey marks an object for %j, though it sees the number rounded",
  (selector) => {
    const text = '{"apiVersion":"x.test/v1","kind":"Widget","metadata":{"name":"a"},"spec":{"id":9007199254740993}}';
    const items = new Items({ put: () => 0 });
    items.add("widgets.x.test", JSON.parse(text), {});
    const isMarked = (resources) =>
      neverReplaceTest(items, { neverReplace: [{ match: { resources, ...selector }, paths: ["spec"] }] })(
        [...items.byId.keys()][0],
        JSON.parse(text),
      );
    expect([isMarked(["widgets"]), isMarked(["secrets"])]).toEqual([true, false]);
  },
);
