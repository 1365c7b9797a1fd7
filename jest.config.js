export const shared = {
  testEnvironment: "<rootDir>/e2e/support/jest-environment.js",
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { parser: { syntax: "typescript" }, target: "es2022" } }] },
  // Sources import each other by the names they have once compiled.
  moduleNameMapper: { "^(\\.{1,2}/.*)\\.js$": "$1" },
};

export default {
  // Fewer keep two cores busy only while none waits for a retry, a lock or the garbage collector.
  maxWorkers: 4,
  testSequencer: "<rootDir>/e2e/support/jest-order.js",
  testTimeout: 30_000,
  projects: [
    { ...shared, displayName: "unit", roots: ["<rootDir>/src"], testMatch: ["**/*.test.ts"] },
    {
      ...shared,
      displayName: "e2e",
      roots: ["<rootDir>/e2e"],
      // They need Go, and have a configuration of their own.
      testPathIgnorePatterns: ["/e2e/controllers/"],
      testMatch: ["**/*.test.ts"],
      globalSetup: "<rootDir>/e2e/support/jest-start.js",
      globalTeardown: "<rootDir>/e2e/support/jest-stop.js",
      setupFilesAfterEnv: ["<rootDir>/e2e/support/jest-each-file.js"],
    },
  ],
};
