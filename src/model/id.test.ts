import fc from "fast-check";
import { legalName, SEED } from "../json/json.fixture.js";
import { formatId, isLegalName, isLegalNamespace, joinResource, parseId, splitResource } from "./id.js";

test("any legal name survives its ID", () => {
  const check = (name, namespace) => {
    const identity = { resource: "widgets.example.test", namespace, name };
    expect(isLegalName(name)).toBe(true);
    expect(parseId(formatId(identity))).toEqual(identity);
  };
  fc.assert(fc.property(legalName, fc.constantFrom("shop", undefined), check), SEED);
});

test.each(["", "secrets", "secrets/", "/a", "secrets//a", "secrets/a/", "secrets/a/b/c"])("%j is no ID", (id) => {
  expect(() => parseId(id)).toThrow(expect.objectContaining({ code: "invalid-id" }));
});

test("refuses names that would leave their path segment", () => {
  expect(["", ".", "..", "a/b", "a%2F", "\ud800", 1].filter(isLegalName)).toEqual([]);
  expect(["", "A", "a.b", "-a", "a".repeat(64), "a\n", "123"].filter(isLegalNamespace)).toEqual(["123"]);
});

test("splits a resource at its first dot", () => {
  expect(splitResource("roles.rbac.authorization.k8s.io")).toEqual({
    plural: "roles",
    group: "rbac.authorization.k8s.io",
  });
  expect(joinResource("secrets", splitResource("secrets").group)).toBe("secrets");
});
