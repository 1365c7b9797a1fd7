// External Secrets' own reconcilers, or its webhook. Its program binds the webhook to every address.
// The build fills upstream/: see external-secrets/unpack.js.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	esv1 "github.com/external-secrets/external-secrets/apis/externalsecrets/v1"
	esv1alpha1 "github.com/external-secrets/external-secrets/apis/externalsecrets/v1alpha1"
	generators "github.com/external-secrets/external-secrets/apis/generators/v1alpha1"
	"github.com/external-secrets/external-secrets/generators/v1/password"
	"github.com/external-secrets/external-secrets/pkg/controllers/externalsecret/esmetrics"
	"github.com/external-secrets/external-secrets/pkg/controllers/metrics"
	"github.com/external-secrets/external-secrets/pkg/controllers/secretstore/ssmetrics"
	"github.com/external-secrets/external-secrets/providers/v1/fake"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"kubestow.test/controllers/cmd/external-secrets/upstream/externalsecret"
	"kubestow.test/controllers/cmd/external-secrets/upstream/secretstore"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	port := flag.Int("webhook-port", 0, "serve the webhook on this port of 127.0.0.1, and run no reconciler")
	certDir := flag.String("cert-dir", "", "the folder with the webhook's tls.crt and tls.key")
	metricsAddress := flag.String("metrics-addr", "0", "where to serve metrics; 0 for nowhere")
	flag.Parse()
	ctrl.SetLogger(klog.NewKlogr())
	ctx := ctrl.SetupSignalHandler()

	generators.Register(password.Kind(), password.NewGenerator())
	esv1.Register(fake.NewProvider(), fake.ProviderSpec(), fake.MaintenanceStatus())
	check(esv1.AddToScheme(scheme.Scheme), esv1alpha1.AddToScheme(scheme.Scheme), generators.AddToScheme(scheme.Scheme))
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics:       metricsserver.Options{BindAddress: *metricsAddress},
		WebhookServer: webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: *certDir}),
		Client:        client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
	})
	check(err)
	if *port != 0 {
		check(
			(&esv1.ExternalSecret{}).SetupWebhookWithManager(manager),
			(&esv1.SecretStore{}).SetupWebhookWithManager(manager),
		)
	} else {
		addReconcilers(ctx, manager)
	}
	check(manager.Start(ctx))
}

func addReconcilers(ctx context.Context, manager ctrl.Manager) {
	metrics.SetUpLabelNames(false)
	esmetrics.SetUpMetrics()
	ssmetrics.SetUpMetrics()
	stores := &secretstore.StoreReconciler{
		Client:          manager.GetClient(),
		Log:             ctrl.Log.WithName("SecretStore"),
		Scheme:          manager.GetScheme(),
		RequeueInterval: 5 * time.Minute,
	}
	secrets := &externalsecret.Reconciler{
		Client:               manager.GetClient(),
		SecretClient:         manager.GetClient(),
		Log:                  ctrl.Log.WithName("ExternalSecret"),
		Scheme:               manager.GetScheme(),
		RestConfig:           manager.GetConfig(),
		RequeueInterval:      time.Hour,
		EnableFloodGate:      true,
		EnableGeneratorState: true,
	}
	check(stores.SetupWithManager(manager, controller.Options{}), secrets.SetupWithManager(ctx, manager, controller.Options{}))
}

func check(errors ...error) {
	for _, err := range errors {
		if err != nil {
			log.Fatal(err)
		}
	}
}
