import fc from "fast-check";
import { anyText, legalName, SEED } from "../json/json.fixture.js";
import { apiPath } from "./api-path.js";

test("builds core and group paths", () => {
  expect(apiPath({ resource: "secrets", version: "v1" }, { limit: 1, continue: undefined })).toBe(
    "/api/v1/secrets?limit=1",
  );
  expect(apiPath({ resource: "ws.a.test", version: "v2", namespace: "n", name: "x" }, {}, "status")).toBe(
    "/apis/a.test/v2/namespaces/n/ws/x/status",
  );
});

test("any name stays one segment, and any value one parameter", () => {
  const check = (name, value) => {
    const url = new URL(apiPath({ resource: "nodes", version: "v1", name }, { value }), "https://127.0.0.1");
    expect(url.pathname.split("/").map(decodeURIComponent)).toEqual(["", "api", "v1", "nodes", name]);
    expect([...url.searchParams]).toEqual([["value", value]]);
  };
  fc.assert(fc.property(legalName, anyText, check), SEED);
});

test.each(["", ".", "..", "a/b"])("refuses the name %j", (name) => {
  expect(() => apiPath({ resource: "nodes", version: "v1", name })).toThrow(
    expect.objectContaining({ code: "illegal-name" }),
  );
});
