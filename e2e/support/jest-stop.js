export default function stop() {
  return globalThis.stopSharedClusters();
}
