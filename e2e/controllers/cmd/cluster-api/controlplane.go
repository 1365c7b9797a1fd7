package main

import (
	"context"
	"time"

	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/reconcilers/kubeadmcontrolplane"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/setup"
	webhooks "sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/admission"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/conversion"
	ctrl "sigs.k8s.io/controller-runtime"
)

func controlPlaneManager(ctx context.Context) ctrl.Manager {
	const name = "cluster-api-kubeadm-control-plane-manager"
	manager := newManager(setup.ManagerCacheOptions(scheme, name, "", syncPeriod), setup.ManagerClientOptions())
	cached, secrets := manager.GetClient(), must(setup.CreateSecretCachingClient(manager))
	run(ctx, manager, &kubeadmcontrolplane.Reconciler{
		Client:                      cached,
		APIReader:                   manager.GetAPIReader(),
		SecretCachingClient:         secrets,
		EtcdDialTimeout:             10 * time.Second,
		EtcdCallTimeout:             15 * time.Second,
		RemoteConditionsGracePeriod: conditionsGrace,
		ClusterCache: connectToWorkloads(ctx, manager, clustercache.Options{
			SecretClient: secrets,
			Cache:        setup.ClusterCacheCacheOptions(),
			Client:       setup.ClusterCacheClientOptions(name, workloadQPS, workloadBurst),
		}),
	})
	conversion.SetAPIVersionGetter(versionByContract(cached))
	serve(manager, &webhooks.KubeadmControlPlane{}, &webhooks.KubeadmControlPlaneTemplate{}, &webhooks.ScaleValidator{Client: cached})
	return manager
}
