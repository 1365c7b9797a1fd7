apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: rancher-basic
spec:
  version: 2
  description: A Rancher management cluster without any Secret; not enough for a migration by itself
  carriesControllers: false
  extends: [rancher-full@2]
  exclude:
    - resources: [secrets.]
      why: This set leaves Secrets to another tool; rancher-full takes them
