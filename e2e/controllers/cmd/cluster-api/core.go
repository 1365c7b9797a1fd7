package main

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	capi "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/clusterclass"
	"sigs.k8s.io/cluster-api/core/reconcilers/clusterresourceset"
	"sigs.k8s.io/cluster-api/core/reconcilers/clusterresourcesetbinding"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinehealthcheck"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinepool"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	topology "sigs.k8s.io/cluster-api/core/reconcilers/topology/cluster"
	topologyDeployment "sigs.k8s.io/cluster-api/core/reconcilers/topology/machinedeployment"
	topologySet "sigs.k8s.io/cluster-api/core/reconcilers/topology/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	webhooks "sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/core/webhooks/conversion"
	"sigs.k8s.io/cluster-api/util/index"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
)

// All that the core provider runs with ClusterTopology on, except the migrator of stored versions.
func coreManager(ctx context.Context) ctrl.Manager {
	const name = "cluster-api-controller-manager"
	manager := newManager(setup.ManagerCacheOptions(scheme, name, "", syncPeriod), setup.ManagerClientOptions())
	cached, direct := manager.GetClient(), manager.GetAPIReader()
	check(index.AddDefaultIndexes(ctx, manager))
	workloads := connectToWorkloads(ctx, manager, clustercache.Options{
		SecretClient: must(setup.CreateSecretCachingClient(manager)),
		Cache:        setup.ClusterCacheCacheOptions(),
		Client:       setup.ClusterCacheClientOptions(name, workloadQPS, workloadBurst),
	})

	run(ctx, manager,
		&clusterclass.Reconciler{Client: cached},
		&topology.Reconciler{Client: cached, APIReader: direct, ClusterCache: workloads},
		&topologyDeployment.Reconciler{Client: cached, APIReader: direct},
		&topologySet.Reconciler{Client: cached, APIReader: direct},
		&cluster.Reconciler{Client: cached, APIReader: direct, ClusterCache: workloads, RemoteConnectionGracePeriod: 50 * time.Second},
		&machine.Reconciler{Client: cached, APIReader: direct, ClusterCache: workloads, RemoteConditionsGracePeriod: conditionsGrace},
		&machineset.Reconciler{Client: cached, APIReader: direct, ClusterCache: workloads, PreflightChecks: sets.New(capi.MachineSetPreflightCheckAll)},
		&machinedeployment.Reconciler{Client: cached, APIReader: direct},
		&machinepool.Reconciler{Client: cached, APIReader: direct, ClusterCache: workloads},
		&machinehealthcheck.Reconciler{Client: cached, ClusterCache: workloads},
		&clusterresourcesetbinding.Reconciler{Client: cached},
	)
	// The manager's own cache has only the Secrets of clusters.
	allSecrets := must(cache.New(manager.GetConfig(), cache.Options{Scheme: scheme, Mapper: manager.GetRESTMapper()}))
	check(manager.Add(allSecrets))
	resourceSets := &clusterresourceset.Reconciler{Client: cached, ClusterCache: workloads}
	check(resourceSets.SetupWithManager(ctx, manager, workers, allSecrets))

	conversion.SetAPIVersionGetter(versionByContract(cached))
	serve(manager,
		&webhooks.Cluster{Client: cached, ClusterCacheReader: workloads}, &webhooks.ClusterClass{Client: cached},
		&webhooks.Machine{}, &webhooks.MachineSet{}, &webhooks.MachineDeployment{}, &webhooks.MachinePool{},
		&webhooks.MachineDrainRule{}, &webhooks.MachineHealthCheck{}, &webhooks.ExtensionConfig{},
		&webhooks.ClusterResourceSet{}, &webhooks.ClusterResourceSetBinding{},
		&webhooks.IPAddress{Client: direct}, &webhooks.IPAddressClaim{},
	)
	return manager
}
