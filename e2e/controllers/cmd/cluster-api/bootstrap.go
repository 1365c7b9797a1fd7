package main

import (
	"context"

	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/reconcilers/kubeadmconfig"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/setup"
	webhooks "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/admission"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
)

func bootstrapManager(ctx context.Context) ctrl.Manager {
	const name = "cluster-api-kubeadm-bootstrap-manager"
	manager := newManager(setup.ManagerCacheOptions(scheme, name, "", syncPeriod), setup.ManagerClientOptions())
	secrets := must(setup.CreateSecretCachingClient(manager))
	run(ctx, manager, &kubeadmconfig.Reconciler{
		Client:              manager.GetClient(),
		APIReader:           manager.GetAPIReader(),
		SecretCachingClient: secrets,
		TokenTTL:            kubeadmconfig.DefaultTokenTTL,
		ClusterCache: connectToWorkloads(ctx, manager, clustercache.Options{
			SecretClient: secrets,
			Cache:        setup.ClusterCacheCacheOptions(),
			Client:       setup.ClusterCacheClientOptions(name, workloadQPS, workloadBurst),
		}),
	})
	serve(manager, &webhooks.KubeadmConfig{}, &webhooks.KubeadmConfigTemplate{})
	return manager
}
