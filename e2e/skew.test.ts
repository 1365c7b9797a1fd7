import { crd, fixture, freshCluster, freshPair, loadScene, workspace } from "./support/index.js";
import { contentAt, loadSample } from "./support/sample.js";

const work = await workspace();
let old, current, content;

const object = (apiVersion, kind, metadata, rest = {}) => ({ apiVersion, kind, metadata, ...rest });
const unfinished = ({ objects }) =>
  Object.fromEntries(
    objects.filter(({ outcome }) => ["failed", "blocked"].includes(outcome)).map(({ id, reason }) => [id, reason]),
  );
const dropped = ({ warnings }) =>
  Object.fromEntries(warnings.filter(({ code }) => code === "field-dropped").map(({ id, message }) => [id, message]));

beforeAll(async () => {
  ({ source: old, target: current } = await freshPair({ source: { version: "1.29" }, target: { version: "1.34" } }));
  const scene = await loadScene(old, fixture("rancher.yaml"));
  const paths = await Promise.all(scene.map(old.pathOf));
  content = { ...(await contentAt(old, paths)), ...(await loadSample(old, "sample")) };
});

test("everything goes from 1.29 to 1.34", async () => {
  expect([old.version, current.version]).toEqual([expect.stringContaining("1.29."), expect.stringContaining("1.34.")]);
  const { code, report } = await work.restore(current, await work.archive(old, "cluster"), "--yes");
  expect([unfinished(report), dropped(report), code]).toEqual([{}, {}, 0]);
  expect(await contentAt(current, Object.keys(content))).toEqual(content);
  await old.stop();
});

test("from there to 1.31, what cannot go back is named, and the rest arrives", async () => {
  const older = await freshCluster({ version: "1.31" });
  const named = (name) => ({ name, namespace: "sample" });
  const template = (spec) => ({
    template: { spec: { containers: [{ name: "a", image: "example.test/a" }], ...spec } },
  });
  const atV1 = crd("skew.test", "Gadget");
  const atV2 = crd("skew.test", "Gadget", { versions: [{ ...atV1.spec.versions[0], name: "v2" }] });
  const unknownField = object("v1", "PodTemplate", named("unknown"), template({ resources: { limits: { cpu: "1" } } }));
  await older.apply(atV1);
  await current.apply([
    atV2,
    object("skew.test/v2", "Gadget", named("newer")),
    object("resource.k8s.io/v1", "DeviceClass", { name: "gpu" }, { spec: {} }),
    unknownField,
    // 1.31 has this field in its schema, and drops it behind a feature gate.
    object("v1", "PodTemplate", named("gated"), template({ securityContext: { supplementalGroupsPolicy: "Strict" } })),
  ]);
  const archive = await work.archive(current, "cluster");
  const refusals = {
    "deviceclasses.resource.k8s.io/gpu": expect.stringContaining("deviceclasses.resource.k8s.io"),
    "gadgets.skew.test/sample/newer": expect.stringMatching(/skew.test\/v2.*\bv1\b/),
  };
  const unknown = { "podtemplates/sample/unknown": expect.stringContaining("template.spec.resources") };

  const plan = await work.restore(older, archive, "--yes", "--dry-run");
  expect([unfinished(plan.report), dropped(plan.report), plan.code]).toEqual([refusals, unknown, 3]);

  const { code, report } = await work.restore(older, archive, "--yes");
  const gated = { "podtemplates/sample/gated": expect.stringContaining("supplementalGroupsPolicy") };
  expect([unfinished(report), dropped(report), code]).toEqual([refusals, { ...unknown, ...gated }, 3]);
  expect((await older.read(unknownField)).template.spec.containers).toHaveLength(1);
  expect(await contentAt(older, Object.keys(content))).toEqual(content);
});
