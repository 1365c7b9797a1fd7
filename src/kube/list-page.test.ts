import fc from "fast-check";
import { jsonText, SEED } from "../json/json.fixture.js";
import { parseListPage } from "./list-page.js";

const itemsOf = (specs, type = "") =>
  specs.map((spec, index) => `{${type}"metadata":{"name":"n${index}"},"spec":${spec}}`);
const METADATA = '"metadata":{"continue":"next","resourceVersion":"7"}';

test("cuts a list of custom resources into their exact bytes", () => {
  const check = (specs, space) => {
    const items = itemsOf(specs, '"apiVersion":"a.test/v1","kind":"Widget",');
    const body = `{"apiVersion":"a.test/v1","items":${space}[${space}${items.join(`,${space}`)}],"kind":"WidgetList",${METADATA}}\n`;
    const { objects, ...page } = parseListPage(Buffer.from(body));
    const found = [...objects];
    expect(page).toEqual({ count: specs.length, revision: "7", continueToken: "next" });
    expect(found.map(({ bytes }) => `${bytes}`)).toEqual(items);
    expect(JSON.stringify(found.map(({ view }) => view))).toBe(JSON.stringify(JSON.parse(body).items));
  };
  fc.assert(fc.property(fc.array(jsonText), fc.constantFrom("", "\n  "), check), SEED);
});

test("gives the items of a built-in kind their type", () => {
  const body = `{"kind":"SecretList","apiVersion":"v1",${METADATA},"items":[${itemsOf(["1.0"])}]}`;
  const [{ bytes, view }] = parseListPage(Buffer.from(body)).objects;
  expect(`${bytes}`).toBe('{"kind":"Secret","apiVersion":"v1","metadata":{"name":"n0"},"spec":1.0}');
  expect(view).toEqual(JSON.parse(`${bytes}`));
});

test("notices a list that is cut anywhere", () => {
  const check = (specs, at) => {
    const body = Buffer.from(`{"kind":"SecretList","apiVersion":"v1",${METADATA},"items":[${itemsOf(specs)}]}`);
    expect(() => parseListPage(body.subarray(0, at % body.length))).toThrow(
      expect.objectContaining({ name: "SyntaxError" }),
    );
  };
  fc.assert(fc.property(fc.array(jsonText), fc.nat(), check), SEED);
});

test.each(["null", "[]", '{"kind":"Status"}', "<html>"])("%s is not an empty list", (body) => {
  expect(() => parseListPage(Buffer.from(body))).toThrow(expect.objectContaining({ name: "SyntaxError" }));
});

test("null items are an empty list", () => {
  expect(parseListPage(Buffer.from('{"kind":"AList","items":null}')).count).toBe(0);
});
