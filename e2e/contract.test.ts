import { connect } from "../src/kube/connect.js";
import { describeClusterContract } from "../src/testing/contract.fixture.js";
import { sharedClusters, unique } from "./support/index.js";

const { kubeconfig } = sharedClusters().target;

describeClusterContract(() => connect({ kubeconfig }, {}), unique);
