package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"time"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	capi "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var (
	cloudPort = flag.String("cloud-port", "", "of ../cloud, on 127.0.0.1")
	account   = flag.String("account", "", "the name under which the cloud counts what this provider does")

	infrastructure = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2"}
	later          = ctrl.Result{RequeueAfter: 500 * time.Millisecond}
)

const finalizer = "infrastructure.cluster.x-k8s.io/cloud"

type object = unstructured.Unstructured

// Our provider of CloudClusters and CloudMachines. Like many, it knows a machine by spec.providerID once that has
// booted, and until then by the UID of the object that asked for it.
type cloudProvider struct{ client.Client }

func infrastructureManager(context.Context) ctrl.Manager {
	manager := newManager(cache.Options{}, client.Options{Cache: &client.CacheOptions{Unstructured: true}})
	provider := cloudProvider{manager.GetClient()}
	for kind, act := range map[string]action{"CloudCluster": provider.loadBalancer, "CloudMachine": provider.machine} {
		check(ctrl.NewControllerManagedBy(manager).For(empty(kind)).WithOptions(workers).
			Watches(&capi.Cluster{}, provider.objectsOfCluster(kind)).
			Watches(&capi.Machine{}, handler.EnqueueRequestsFromMapFunc(util.MachineToInfrastructureMapFunc(infrastructure.WithKind(kind)))).
			Complete(provider.reconciler(kind, act)))
	}
	check(manager.AddReadyzCheck("ping", healthz.Ping))
	return manager
}

func empty(kind string) *object {
	return &object{Object: map[string]any{"apiVersion": infrastructure.String(), "kind": kind}}
}

func (p cloudProvider) objectsOfCluster(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, cluster client.Object) (requests []ctrl.Request) {
		list := &unstructured.UnstructuredList{Object: empty(kind + "List").Object}
		check(p.List(ctx, list, client.InNamespace(cluster.GetNamespace()), client.MatchingLabels{capi.ClusterNameLabel: cluster.GetName()}))
		for _, each := range list.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&each)})
		}
		return requests
	})
}

type action func(context.Context, *object, *capi.Cluster) (ctrl.Result, error)

// What the contract asks of both kinds: a finalizer, and no action without a Cluster or during a pause.
func (p cloudProvider) reconciler(kind string, act action) reconcile.Func {
	return func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		it := empty(kind)
		if err := p.Get(ctx, request.NamespacedName, it); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		// As in the project's own providers, this comes before the check for a pause.
		if it.GetDeletionTimestamp() == nil && controllerutil.AddFinalizer(it, finalizer) {
			return ctrl.Result{}, p.Update(ctx, it)
		}
		cluster := &capi.Cluster{}
		err := p.Get(ctx, client.ObjectKey{Namespace: it.GetNamespace(), Name: it.GetLabels()[capi.ClusterNameLabel]}, cluster)
		if err != nil || annotations.IsPaused(cluster, it) {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		return act(ctx, it, cluster)
	}
}

func (p cloudProvider) loadBalancer(ctx context.Context, it *object, cluster *capi.Cluster) (ctrl.Result, error) {
	if it.GetDeletionTimestamp() != nil {
		return ctrl.Result{}, p.letGo(ctx, it)
	}
	var endpoint map[string]any
	if err := callCloud("balancer", cluster, map[string]any{}, &endpoint); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, p.setProvisioned(ctx, it, "controlPlaneEndpoint", endpoint)
}

func (p cloudProvider) machine(ctx context.Context, it *object, cluster *capi.Cluster) (ctrl.Result, error) {
	id, _, _ := unstructured.NestedString(it.Object, "spec", "providerID")
	request := map[string]any{"id": id, "token": it.GetUID(), "name": it.GetName()}
	var answer struct {
		ID   string
		Done bool
	}
	if it.GetDeletionTimestamp() != nil {
		if err := callCloud("destroy", cluster, request, &answer); err != nil || !answer.Done {
			return later, err
		}
		return ctrl.Result{}, p.letGo(ctx, it)
	}
	if id != "" {
		return ctrl.Result{}, p.setProvisioned(ctx, it, "providerID", id)
	}
	owner := &capi.Machine{}
	for _, reference := range it.GetOwnerReferences() {
		if reference.Kind == "Machine" {
			if err := p.Get(ctx, client.ObjectKey{Namespace: it.GetNamespace(), Name: reference.Name}, owner); err != nil {
				return ctrl.Result{}, client.IgnoreNotFound(err)
			}
		}
	}
	if owner.Spec.Bootstrap.DataSecretName == nil {
		return ctrl.Result{}, nil
	}
	data := &core.Secret{}
	if err := p.Get(ctx, client.ObjectKey{Namespace: it.GetNamespace(), Name: *owner.Spec.Bootstrap.DataSecretName}, data); err != nil {
		return ctrl.Result{}, err
	}
	request["userData"], request["controlPlane"] = string(data.Data["value"]), util.IsControlPlaneMachine(owner)
	if err := callCloud("make", cluster, request, &answer); err != nil || !answer.Done {
		return later, err
	}
	return ctrl.Result{}, p.setProvisioned(ctx, it, "providerID", answer.ID)
}

func (p cloudProvider) setProvisioned(ctx context.Context, it *object, field string, value any) error {
	if done, _, _ := unstructured.NestedBool(it.Object, "status", "initialization", "provisioned"); done {
		return nil
	}
	spec := must(json.Marshal(map[string]any{"spec": map[string]any{field: value}}))
	if err := p.Patch(ctx, it, client.RawPatch(types.MergePatchType, spec)); err != nil {
		return err
	}
	return p.Status().Patch(ctx, it, client.RawPatch(types.MergePatchType, []byte(`{"status":{"initialization":{"provisioned":true}}}`)))
}

func (p cloudProvider) letGo(ctx context.Context, it *object) error {
	controllerutil.RemoveFinalizer(it, finalizer)
	return client.IgnoreNotFound(p.Update(ctx, it))
}

func callCloud(verb string, cluster *capi.Cluster, request map[string]any, answer any) error {
	request["account"], request["cluster"] = *account, cluster.Namespace+"."+cluster.Name
	response, err := http.Post("http://127.0.0.1:"+*cloudPort+"/"+verb, "application/json", bytes.NewReader(must(json.Marshal(request))))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return fmt.Errorf("the cloud refused to %s: %s", verb, reason)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
