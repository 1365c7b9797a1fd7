# How an archive of Rancher's backup operator is restored. Only the references and restore rules are used:
# what the archive was made with is in its own filters.json.
apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: rancher
spec:
  description: An archive of Rancher's backup operator
  extends: [rancher-full]
  borrows: [cluster]
