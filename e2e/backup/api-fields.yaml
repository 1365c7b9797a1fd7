# Fields of Kubernetes' API that look as if they named an object, and are no reference in resourcesets/kubernetes.yaml.
# Each is a glob over the nearest named type and the path in it. A `status` is left out: it only reports.
It names a part of the same object:
  - "{Container,EphemeralContainer,ContainerPort,EnvVar,HTTPHeader,Volume,VolumeMount,VolumeDevice}.name"
  - "{PodResourceClaim,ResourceClaim,DeviceRequest,DeviceSubRequest,ServicePort,EndpointPort}.name"
  - "{MutatingWebhook,ValidatingWebhook,MatchCondition,Variable}.name"
  - CustomResource{ColumnDefinition,DefinitionVersion}.name
  - "*.{containerName,targetContainerName}"
  - EnvVarSource.fileKeyRef.volumeName
It names something that is no object:
  - "{PodOS,PodDNSConfigOption,PodSchedulingGate,Sysctl,ServiceBackendPort,ForZone,UserSubject,GroupSubject}.name"
  - "{MetricIdentifier,ResourceMetricSource,ContainerResourceMetricSource}.name"
  - "*.{signerName,schedulerName,resourceName,extendedResourceName,scopeName,runAsUserName,shortNames}"
  - ServiceSpec.{externalName,loadBalancerClass}
  - GRPCAction.service
  - MetricIdentifier.selector
  - "{OpaqueDeviceConfiguration,DeviceTaintSelector,FlexVolumeSource,FlexPersistentVolumeSource}.driver"
It names something in a storage system:
  - "*VolumeSource.{diskName,shareName,datasetName,pdName,initiatorName,volumeName,storagePolicyName}"
It is a copy of `serviceAccountName`:
  - PodSpec.serviceAccount
It names a node, which registers itself:
  - "*.nodeName"
  - ForNode.name
It leads back to the object that leads here:
  - PersistentVolumeSpec.claimRef.name
  - VolumeSnapshotContent.spec.volumeSnapshotRef.name
  - VolumeGroupSnapshotContent.spec.volumeGroupSnapshotRef.name
It only describes an address:
  - Endpoint{,Address}.targetRef.name
It is a condition on whatever objects there are, and holds without any:
  - "*.{resourceNames,namespaceSelector,objectSelector,podSelector}"
  - "{PodAffinityTerm,TopologySpreadConstraint}.labelSelector"
  - PodDisruptionBudgetSpec.selector
  - DeviceTaintSelector.deviceClassName
  - ObjectMetricSource.describedObject.name
It finds the pods that the workload makes itself:
  - "{DaemonSet,Deployment,Job,ReplicaSet,StatefulSet}Spec.selector"
Any free volume will do, and a bound claim names its own:
  - PersistentVolumeClaimSpec.selector
A CRD comes along with its objects, but what converts them belongs to its product's installation:
  - WebhookClientConfig.service.name
