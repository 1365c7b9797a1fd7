package main

import (
	"context"
	"log"
	"os"
	"testing"

	"github.com/cert-manager/cert-manager/pkg/webhook/admission"
	"github.com/cert-manager/cert-manager/pkg/webhook/server"
	testwebhook "github.com/cert-manager/cert-manager/test/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// Only cert-manager's helper for tests exports its admission handlers, and that needs a testing.T. It would go on to
// listen on every address, so the option that is given the handlers serves them itself, and never returns.
func serveWebhook(ctx context.Context, port int, certDir string) {
	serve := func(handlers *server.Server) {
		loopback := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: port, CertDir: certDir})
		loopback.Register("/mutate", admission.NewCustomMutationWebhook(handlers.MutationWebhook))
		loopback.Register("/validate", admission.NewCustomValidationWebhook(handlers.ResourceScheme, handlers.ValidationWebhook))
		log.Fatal("the webhook has stopped: ", loopback.Start(ctx))
	}
	start := func(t *testing.T) {
		args := []string{
			"--kubeconfig=" + os.Getenv("KUBECONFIG"),
			"--tls-cert-file=" + certDir + "/tls.crt",
			"--tls-private-key-file=" + certDir + "/tls.key",
		}
		testwebhook.StartWebhookServer(t, args, serve)
	}
	testing.Main(nil, []testing.InternalTest{{Name: "webhook", F: start}}, nil, nil)
}
