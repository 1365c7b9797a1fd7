import { nearestRelease } from "./versions.js";

test.each([
  [undefined, 34],
  ["1.31", 31],
  ["v1.30.9+rke2r1", 30],
  ["v1.32.1-eks-5d632ec", 32],
  ["1.3", 29],
  ["1.40", 34],
])("%s is served by 1.%d", (version, minor) => {
  expect(nearestRelease(version)).toEqual({ minor, tag: expect.stringContaining(`v1.${minor}.`) });
});

test.each(["", "latest", "2.0", "1.x", "1.31abc"])("refuses %j", (version) => {
  expect(() => nearestRelease(version)).toThrow(expect.objectContaining({ code: "sandbox-version" }));
});
