import { configMap, object, secret } from "../testing/objects.js";
import { allocationsOf, MentionFinder } from "./addresses.js";

const spec = {
  clusterIP: "10.96.0.10",
  clusterIPs: ["10.96.0.10", "fd00:10:96::a"],
  ports: [{ port: 53, nodePort: 30053 }],
};
const service = object("v1", "Service", "shop/dns", { spec });
const finder = new MentionFinder(allocationsOf(service));
const found = (resource: string, one: ReturnType<typeof object>) =>
  finder.mayBeIn(resource, JSON.stringify(one)) ? [...finder.foundIn(resource, one)] : [];

test.each([
  ["10.96.0.10:53", "10.96.0.10"],
  ["servers:\n10.96.0.10.", "10.96.0.10"],
  ["a=10.96.0.10/32,b", "10.96.0.10"],
  ["[FD00:10:96:0:0:0:0:A]:53", "fd00:10:96::a"],
  ["dns:fd00:10:96::a", "fd00:10:96::a"],
  ["http://node:30053/", "30053"],
  ["--node-port=30053", "30053"],
  ['{"nodePort": 30053}', "30053"],
])("%j names %s", (text, value) => {
  expect(found("configmaps", configMap("shop/a", { text }))).toEqual([value]);
  expect(found("secrets", secret("shop/a", { text }))).toEqual([value]);
  expect(found("configmaps", configMap("shop/a", {}, { binaryData: { text: btoa(text) } }))).toEqual([value]);
});

test.each([
  "10.96.0.100",
  "110.96.0.10",
  "1.10.96.0.10",
  "10.96.0.10.5",
  "fd00:10:96::ab",
  "fd00:10:96::a:1",
  "30053",
  "timeout: 30053",
  "export 30053",
  "node:300531",
])("%j names nothing", (text) => {
  expect(found("configmaps", configMap("shop/a", { text }))).toEqual([]);
});

test("a variable's name marks a port, and a container's own port or a status is no mention", () => {
  const pod = (container: object) =>
    object("v1", "Pod", "shop/a", { spec: { containers: [container] }, status: { seen: "10.96.0.10" } });
  expect(found("pods", pod({ env: [{ name: "DNS_PORT", value: "30053" }] }))).toEqual(["30053"]);
  expect(found("pods", pod({ image: "dns:30053", ports: [{ containerPort: 30053 }] }))).toEqual([]);
});

test("a headless Service has no address to lose", () => {
  expect(allocationsOf({ ...service, spec: { clusterIP: "None", clusterIPs: ["None"] } })).toEqual([]);
});
