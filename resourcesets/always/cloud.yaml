# Objects that stand for resources in a cloud. An `except` within an `except` is how a selector says "any of these".
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  sorts:
    # Providers and users choose their own groups, so Crossplane's objects are known by their fields.
    - match: &crossplane
        resources: &custom ["*.*.*"]
        except:
          - resources: ["*.{k8s,x-k8s}.io"]
          - except:
              - { fields: "spec.forProvider?", why: A managed resource }
              - { fields: "spec.crossplane?", why: A composite }
              - { fields: "spec.compositionRef.name?", why: "A claim, or a composite of Crossplane 1" }
              - { fields: "spec.compositionSelector?", why: One that has yet to choose its Composition }
              - fields: metadata.finalizers[]=finalizer.managedresource.crossplane.io
              - fields: metadata.finalizers[]=composite.apiextensions.crossplane.io
              - fields: metadata.finalizers[]=finalizer.apiextensions.crossplane.io
      sort: handle
      why: &managed Crossplane manages cloud resources for it
    - match: { resources: *custom, fields: "spec.forProvider?" }
      sort: handle
      fields: ['metadata.annotations["crossplane.io/external-name"]']
      why: *managed
    # A revision's Deployment, account and roles are skipped with it.
    - match: { resources: ["{providerrevisions,functionrevisions,configurationrevisions,locks}.pkg.crossplane.io"] }
      sort: source
      why: The target's Crossplane makes its own when it installs the package
    - match: &packaged
        resources: [customresourcedefinitions.apiextensions.k8s.io, "*.apiextensions.crossplane.io"]
        fields: metadata.ownerReferences[].apiVersion=pkg.crossplane.io/v1
      sort: application
      why: Restored objects need it before the package's revision is made anew
    - match:
        resources: [secrets.]
        names: ["*-tls-{server,client}"]
        except:
          - fields: >-
              metadata.ownerReferences[].apiVersion!=pkg.crossplane.io/v1,
              metadata.ownerReferences[].apiVersion!=pkg.crossplane.io/v1beta1
      sort: source
      why: The target's Crossplane trusts only the certificates that it has issued
    - match: { resources: [secrets.], names: ["crossplane-{root-ca,tls-server,tls-client}"] }
      sort: cluster
      why: The target's Crossplane and its packages trust each other by it
    # AKS has kinds of its own in these groups.
    - match: &azure
        resources: ["*.azure.com"]
        except: [&notAzure { except: [{ fields: "spec.azureName?" }, { fields: "spec.owner?" }] }]
      sort: handle
      why: Azure Service Operator manages a cloud resource for it
    - match: &tofu { resources: [terraforms.infra.contrib.fluxcd.io] }
      sort: handle
      why: It applies and destroys cloud resources
    # ACK and Config Connector can pause an object only in recent versions; older ones ignore the annotation.
    - match: &unpausable
        resources:
          - "*.*.services.k8s.aws"
          - "*.cnrm.cloud.google.com"
          - "*.openstack.k-orc.cloud"
          - "{workspaces,modules,projects}.app.terraform.io"
          - terraforms.tf.galleybytes.com
          - stacks.pulumi.com
        except:
          - { resources: ["*.core.cnrm.cloud.google.com"], why: They configure the operator }
          - { resources: ["*.k-orc.cloud"], fields: spec.managementPolicy=unmanaged, why: It only reads }
      sort: handle
      unheld: true
      why: Its operator makes and deletes a cloud resource for it

  skip:
    - resources: ["*providerconfigusages.*.*"]
      why: It is named after a UID of the source, and the provider makes it anew

  keepExisting:
    - { <<: *packaged, why: The package that the target runs has brought it }
    - resources: [customresourcedefinitions.apiextensions.k8s.io]
      except:
        - fields: >-
            metadata.ownerReferences[].kind!=CompositeResourceDefinition,
            metadata.ownerReferences[].kind!=ManagedResourceDefinition
      why: Crossplane makes it from its definition
    - resources: [compositionrevisions.apiextensions.crossplane.io]
      why: Its name stands for its content, and Crossplane numbers it

  neverPrune:
    - resources:
        - "{providers,functions,configurations}.pkg.crossplane.io"
        - "{compositeresourcedefinitions,managedresourcedefinitions}.apiextensions.crossplane.io"
      why: Deleting it deletes kinds whose objects stand for cloud resources, or stops what manages them
    - resources: ["*providerconfigs.*.*", "*usages.{apiextensions,protection}.crossplane.io"]
      why: Cloud resources cannot be managed without it, or it keeps them from being deleted

  uids:
    - match: *crossplane
      path: spec.writeConnectionSecretToRef.name
      keep: true
      why: A connection Secret is often named after a UID, and keeps its name

  holds:
    - match: *crossplane
      merge: &paused { metadata: { annotations: { crossplane.io/paused: "true" } } }
      why: &twice It would act on half-restored state, or in both clusters at once
    - match:
        <<: *azure
        except:
          - *notAzure
          - { labels: cluster.x-k8s.io/cluster-name, why: &capz Cluster API sets this annotation with its own pause }
          - { fields: "metadata.ownerReferences[].apiVersion=infrastructure.cluster.x-k8s.io/v1beta1", why: *capz }
      merge: &skipped { metadata: { annotations: { serviceoperator.azure.com/reconcile-policy: skip } } }
      why: *twice
    - { match: *tofu, merge: { spec: { suspend: true } }, why: *twice }

  copies:
    - { match: *crossplane, park: *paused, why: Crossplane would manage the original's cloud resources }
    - { match: *azure, park: *skipped, why: Azure Service Operator would manage the original's cloud resource }
    - match: *tofu
      park: { spec: { suspend: true, destroyResourcesOnDeletion: false } }
      why: It would apply and destroy the original's cloud resources
    - match: *unpausable
      skip: true
      why: No pause is sure to keep its operator from changing or deleting the original's cloud resource
