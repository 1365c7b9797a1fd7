import { cleanUp } from "../../support/cleanup.js";

// As in ../../support/jest-start.js: less time for more memory, and one thread for each Go program.
process.env.GOGC ??= "300";
process.env.GOMAXPROCS ??= "1";

afterAll(cleanUp);
