apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: cert-manager
spec:
  version: 2
  description: Issuers and Certificates with their keys, so that nothing is issued again; install cert-manager in the target first
  carriesControllers: false
  product: [{ resources: [certificates.cert-manager.io] }]
  settings:
    # The controller's --cluster-resource-namespace, where a ClusterIssuer's Secrets are. No object says which it is.
    clusterResourceNamespace: cert-manager

  include:
    - resources: ["{certificates,issuers,clusterissuers}.cert-manager.io"]
      why: What is issued, and by whom
    - resources: [bundles.trust.cert-manager.io, certificaterequestpolicies.policy.cert-manager.io]
      required: false
      why: The configuration of trust-manager and approver-policy

  dependents:
    - &issued
      resources: [certificaterequests.cert-manager.io]
      fields: metadata.ownerReferences[].kind=Certificate,status.conditions[type=Ready].status=True
      why: Without it, a certificate to which the authority added names is issued again

  exclude:
    - resources: [certificaterequests.cert-manager.io, "{orders,challenges}.acme.cert-manager.io"]
      except: [*issued]
      why: Steps of one issuance; the target begins an unfinished one anew

  references:
    - from: &certificates { resources: [certificates.cert-manager.io] }
      path: spec.secretName
      to: secrets
      output: true
      why: Without it the certificate is issued again, with a new key
    - { from: *certificates, path: spec.keystores.*.passwordSecretRef, to: secrets, why: A keystore's password }
    - from: { resources: ["{certificates,certificaterequests}.cert-manager.io"] }
      path: spec.issuerRef
      kindFrom: kind
      group: cert-manager.io
      to: issuers.cert-manager.io
      why: Who renews it

    - &issuerSecret
      from: { resources: ["{issuers,clusterissuers}.cert-manager.io"] }
      path: spec.ca.secretName
      to: secrets
      namespace: "{metadata.namespace|settings.clusterResourceNamespace}"
      why: The authority's key
    - {
        <<: *issuerSecret,
        path: spec.acme.privateKeySecretRef,
        output: true,
        why: Without it a new ACME account is registered,
      }
    - { <<: *issuerSecret, path: spec.acme.externalAccountBinding.keySecretRef, why: Binds the ACME account }
    - { <<: *issuerSecret, path: "spec.acme.solvers[].dns01.*.*.name", why: The login to a DNS provider }
    - {
        <<: *issuerSecret,
        path: "spec.acme.solvers[].dns01.webhook.config.**.name",
        where: key!=,
        optional: true,
        why: The login of a DNS webhook,
      }
    - { <<: *issuerSecret, path: spec.vault.*.name, why: Certificates for the connection to Vault }
    - { <<: *issuerSecret, path: spec.vault.auth.tokenSecretRef, why: The login to Vault }
    - { <<: *issuerSecret, path: spec.vault.auth.*.secretRef, why: The login to Vault }
    - { <<: *issuerSecret, path: spec.vault.auth.clientCertificate.secretName, why: The login to Vault }
    - { <<: *issuerSecret, path: spec.venafi.*.*.name, why: The login to Venafi }
    - { <<: *issuerSecret, path: spec.**.serviceAccountRef, to: serviceaccounts, why: The account that logs in }

    - from: &injected
        resources:
          - "{validating,mutating}webhookconfigurations.admissionregistration.k8s.io"
          - customresourcedefinitions.apiextensions.k8s.io
          - apiservices.apiregistration.k8s.io
      path: metadata.annotations["cert-manager.io/inject-ca-from"]
      to: certificates.cert-manager.io
      pattern: &qualified (?P<namespace>[^/]+)/(?P<name>.+)
      why: Its CA bundle comes from there
    - from: *injected
      path: metadata.annotations["cert-manager.io/inject-ca-from-secret"]
      to: secrets
      pattern: *qualified
      why: Its CA bundle comes from there
    - from: &routes { resources: [ingresses.networking.k8s.io] }
      path: metadata.annotations["cert-manager.io/issuer"]
      kindFrom: cert-manager.io/issuer-kind
      to: issuers.cert-manager.io
      why: Who issues its certificate
    - from: *routes
      path: metadata.annotations["cert-manager.io/cluster-issuer"]
      to: clusterissuers.cert-manager.io
      why: Who issues its certificate

  restore:
    requires:
      - match: { resources: ["{certificates,issuers,clusterissuers}.cert-manager.io"] }
        runs:
          - { resources: [deployments.apps], names: ["cert-manager{,-controller}"] }
          - {
              resources: [deployments.apps],
              labels: "app.kubernetes.io/name=cert-manager,app.kubernetes.io/component=controller",
            }
        install: install cert-manager
        why: Nothing else renews the certificates
    controllers:
      - &controller
        resource: deployments.apps
        namespace: "*"
        name: "cert-manager{,-controller}"
        manages: [{ resources: ["{certificates,certificaterequests}.cert-manager.io"] }]
        why: Nothing of its own can be paused; it signs a request that has no status yet, and would renew in both clusters
      # Helm puts another release name first. Elsewhere, such names are also those of other products.
      - { <<: *controller, namespace: "cert-manager*", name: "*-cert-manager{,-controller}" }
    records:
      - match: &requests { resources: [certificaterequests.cert-manager.io] }
        owner: *certificates
        current: status.revision
        why: A Secret whose key is not that of the current request is issued again
    sorts:
      - match: *requests
        sort: cluster
        fields: [spec.username, spec.uid, spec.groups, spec.extra]
        why: cert-manager's webhook fills in who creates the request
      - match: { resources: [secrets.], labels: cert-manager.io/next-private-key=true }
        sort: source
        why: The key of an unfinished issuance, which the target begins anew
    copies:
      - { match: *requests, skip: true, why: "A copy stops no controller, so the request would be signed again" }
    moves:
      - { match: *requests, keep: [spec.request, status.**], why: It records what was issued under the old names }
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: ["*.cert-manager.io"]
        why: The target's cert-manager came with its own CRDs
      - labels: app.kubernetes.io/instance=cert-manager
        except: [{ resources: ["*.cert-manager.io", secrets.] }]
        why: Part of the cert-manager that the target runs
      - resources: [deployments.apps]
        names: ["cert-manager{,-webhook,-cainjector}"]
        why: Part of the cert-manager that the target runs
      - resources: [secrets., certificates.cert-manager.io]
        names: ["*-serving-cert", "*webhook-{service,server}-cert", "*-webhook-{ca,tls}"]
        why: A webhook of the target serves this certificate
