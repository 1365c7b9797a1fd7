// Package template gives the reconcilers of External Secrets 1.3 the template engine of 2.9, which takes one more argument.
package template

import (
	esv1 "github.com/external-secrets/external-secrets/apis/externalsecrets/v1"
	"github.com/external-secrets/external-secrets/runtime/template"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type ExecFunc func(templates, data map[string][]byte, scope esv1.TemplateScope, target string, object client.Object) error

func EngineForVersion(version esv1.TemplateEngineVersion) (ExecFunc, error) {
	execute, err := template.EngineForVersion(version)
	return func(templates, data map[string][]byte, scope esv1.TemplateScope, target string, object client.Object) error {
		return execute(templates, data, scope, target, object, esv1.ExternalSecretDecodeNone)
	}, err
}
