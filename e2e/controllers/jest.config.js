import { shared } from "../../jest.config.js";

export default {
  ...shared,
  rootDir: "../..",
  roots: ["<rootDir>/e2e/controllers"],
  testMatch: ["**/*.test.ts"],
  setupFilesAfterEnv: ["<rootDir>/e2e/controllers/support/jest-each-file.js"],
  // These tests mostly wait for controllers.
  maxWorkers: 4,
  testTimeout: 360_000,
};
