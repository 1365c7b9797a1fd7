// Runs one of Cluster API's providers: its real reconcilers and webhooks, or our infrastructure provider. The project's
// own programs cannot bind their webhook server to loopback.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	extensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	builtIn "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	addonsOld "sigs.k8s.io/cluster-api/api/addons/v1beta1"
	addons "sigs.k8s.io/cluster-api/api/addons/v1beta2"
	bootstrapOld "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta1"
	bootstrap "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlPlaneOld "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta1"
	controlPlane "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	capiOld "sigs.k8s.io/cluster-api/api/core/v1beta1"
	capi "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamOldest "sigs.k8s.io/cluster-api/api/ipam/v1alpha1"
	ipamOld "sigs.k8s.io/cluster-api/api/ipam/v1beta1"
	ipam "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	runtimeOld "sigs.k8s.io/cluster-api/api/runtime/v1alpha1"
	runtimeNew "sigs.k8s.io/cluster-api/api/runtime/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/util/contract"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

var (
	provider    = flag.String("provider", "", "its label, such as bootstrap-kubeadm")
	webhookPort = flag.Int("webhook-port", 0, "on 127.0.0.1")
	certDir     = flag.String("webhook-cert-dir", "", "has tls.crt and tls.key")
	healthPort  = flag.String("health-port", "0", "on 127.0.0.1")

	scheme  = runtime.NewScheme()
	workers = controller.Options{MaxConcurrentReconciles: 10}
)

// The defaults of the project's programs.
const (
	syncPeriod      = 10 * time.Minute
	conditionsGrace = 5 * time.Minute
	workloadQPS     = 20
	workloadBurst   = 30
)

func main() {
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	check(feature.MutableGates.Set("ClusterTopology=true"))
	kinds := runtime.NewSchemeBuilder(builtIn.AddToScheme, extensions.AddToScheme,
		capiOld.AddToScheme, capi.AddToScheme, addonsOld.AddToScheme, addons.AddToScheme,
		ipamOldest.AddToScheme, ipamOld.AddToScheme, ipam.AddToScheme, runtimeOld.AddToScheme, runtimeNew.AddToScheme,
		bootstrapOld.AddToScheme, bootstrap.AddToScheme, controlPlaneOld.AddToScheme, controlPlane.AddToScheme)
	check(kinds.AddToScheme(scheme))

	setUp, known := map[string]func(context.Context) ctrl.Manager{
		"cluster-api":           coreManager,
		"bootstrap-kubeadm":     bootstrapManager,
		"control-plane-kubeadm": controlPlaneManager,
		"infrastructure-cloud":  infrastructureManager,
	}[*provider]
	if !known {
		log.Fatalf("unknown provider %q", *provider)
	}
	ctx := ctrl.SetupSignalHandler()
	check(setUp(ctx).Start(ctx))
}

func newManager(cacheOptions cache.Options, clientOptions client.Options) ctrl.Manager {
	config := ctrl.GetConfigOrDie()
	config.QPS, config.Burst = 100, 200
	// The field manager of its updates, which in the project's images is the name of the program.
	config.UserAgent = "manager"
	return must(ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Cache:                  cacheOptions,
		Client:                 clientOptions,
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: "127.0.0.1:" + *healthPort,
		WebhookServer:          webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *webhookPort, CertDir: *certDir}),
	}))
}

type admission interface{ SetupWebhookWithManager(ctrl.Manager) error }

// Each also serves the conversion of its kind.
func serve(manager ctrl.Manager, webhooks ...admission) {
	for _, each := range webhooks {
		check(each.SetupWebhookWithManager(manager))
	}
	check(manager.AddReadyzCheck("webhook", manager.GetWebhookServer().StartedChecker()))
}

type reconciler interface {
	SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
}

func run(ctx context.Context, manager ctrl.Manager, reconcilers ...reconciler) {
	for _, each := range reconcilers {
		check(each.SetupWithManager(ctx, manager, workers))
	}
}

func connectToWorkloads(ctx context.Context, manager ctrl.Manager, options clustercache.Options) clustercache.ClusterCache {
	workloads := must(clustercache.SetupWithManager(ctx, manager, options, workers))
	// The first attempt comes before a new cluster is up, and the default is 30 seconds.
	workloads.(interface{ SetConnectionCreationRetryInterval(time.Duration) }).SetConnectionCreationRetryInterval(time.Second)
	return workloads
}

// Converting a reference to v1beta1 needs the version of its kind. The project's function for that is internal.
func versionByContract(reader client.Reader) func(context.Context, schema.GroupKind) (string, error) {
	return func(ctx context.Context, kind schema.GroupKind) (string, error) {
		crd := &meta.PartialObjectMetadata{}
		crd.SetGroupVersionKind(extensions.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
		err := reader.Get(ctx, client.ObjectKey{Name: contract.CalculateCRDName(kind.Group, kind.Kind)}, crd)
		return kind.Group + "/" + crd.Labels[capi.GroupVersion.String()], err
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
