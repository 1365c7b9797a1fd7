# Secrets that work only in the cluster that made them, and that Rancher, Fleet and Turtles make anew where they are missing.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  skip:
    - resources: [secrets.]
      names: ["*-kubeconfig"]
      fields: metadata.ownerReferences[].apiVersion=provisioning.cattle.io/v1
      # A new kubeconfig lets Fleet reconnect its agent, which uninstalls each release whose Bundle cannot be deployed.
      provided:
        references:
          - from: { resources: [bundles.fleet.cattle.io], fields: spec.valuesHash!= }
            path: metadata.name
            to: secrets
            why: Fleet deploys no Bundle without its Helm values
        otherwise: >-
          Fleet's agents would uninstall the releases of those Bundles, so copy the Secrets from the source, or have Fleet
          make them anew by raising spec.forceSyncGeneration in each GitRepo
      why: It has the source's token and Service address; Rancher makes a new one only if there is none
    - resources: [secrets.]
      fields: type=fleet.cattle.io/cluster-registration-values
      why: It holds a token of the source cluster; Fleet makes a new one
    - resources: [secrets.]
      names: ["*-cache"]
      fields: metadata.ownerReferences[].kind=CAPIProvider
      why: It holds a provider's manifests as rendered for the source; Turtles renders them anew
