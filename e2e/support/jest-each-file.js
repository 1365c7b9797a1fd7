import { jest } from "@jest/globals";
import { cleanUp } from "./cleanup.js";
import { sharedClusters } from "./cluster.js";
import { testEnv } from "./run.js";

jest.setTimeout(360_000);

// Tests that call the library in this process must not find the developer's own cluster or state folder either.
const { KUBECONFIG, XDG_STATE_HOME } = testEnv();
Object.assign(process.env, { KUBECONFIG, XDG_STATE_HOME });
delete process.env.KUBERNETES_SERVICE_HOST;
delete process.env.KUBERNETES_SERVICE_PORT;

const createStateNamespace = ({ create, stateNamespace: name }) => create("/api/v1/namespaces", { metadata: { name } });
beforeAll(() => Promise.all(Object.values(sharedClusters()).map(createStateNamespace)));
afterAll(cleanUp);
