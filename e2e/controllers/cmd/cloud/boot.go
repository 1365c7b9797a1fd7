package main

import (
	"context"
	"path"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const clusterLabel = "cloud.example.test/cluster"

// Leaves in the workload cluster what Cluster API looks for after kubeadm and the kubelet have run.
func (c *cloud) boot(m *machine, userData string) error {
	ctx, api := context.Background(), c.workload.CoreV1()
	if m.Role == "first control plane" {
		files, err := filesOf(userData)
		if err == nil {
			err = c.balancers[m.Cluster].trust(files["ca.crt"], files["ca.key"])
		}
		if err != nil {
			return err
		}
	}
	// It has no address, so the API server has nothing to dial.
	node := &core.Node{
		ObjectMeta: meta.ObjectMeta{Name: path.Base(m.ID), Labels: map[string]string{clusterLabel: m.Cluster}},
		Spec:       core.NodeSpec{ProviderID: m.ID},
		Status: core.NodeStatus{Conditions: []core.NodeCondition{
			{Type: core.NodeReady, Status: core.ConditionTrue, LastTransitionTime: meta.Now()},
			{Type: core.NodeMemoryPressure, Status: core.ConditionFalse},
			{Type: core.NodeDiskPressure, Status: core.ConditionFalse},
			{Type: core.NodePIDPressure, Status: core.ConditionFalse},
		}},
	}
	if m.Role != "worker" {
		node.Labels["node-role.kubernetes.io/control-plane"] = ""
		node.Spec.Taints = []core.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: core.TaintEffectNoSchedule}}
		for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			if err := c.staticPod(ctx, node.Name, component); err != nil {
				return err
			}
		}
	}
	_, err := api.Nodes().Create(ctx, node, meta.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

func (c *cloud) staticPod(ctx context.Context, node, component string) error {
	pods := c.workload.CoreV1().Pods(meta.NamespaceSystem)
	pod, err := pods.Create(ctx, &core.Pod{
		ObjectMeta: meta.ObjectMeta{
			Name:        component + "-" + node,
			Labels:      map[string]string{"tier": "control-plane", "component": component},
			Annotations: map[string]string{core.MirrorPodAnnotationKey: node},
		},
		Spec: core.PodSpec{NodeName: node, Containers: []core.Container{{Name: component, Image: component}}},
	}, meta.CreateOptions{})
	if err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	pod.Status.Phase, pod.Status.Conditions = core.PodRunning, []core.PodCondition{{Type: core.PodReady, Status: core.ConditionTrue}}
	_, err = pods.UpdateStatus(ctx, pod, meta.UpdateOptions{})
	return err
}

// The keys and certificates that cloud-init would write, by file name.
func filesOf(userData string) (map[string][]byte, error) {
	var cloudInit struct {
		Files []struct{ Path, Content string } `json:"write_files"`
	}
	err := yaml.Unmarshal([]byte(userData), &cloudInit)
	files := map[string][]byte{}
	for _, file := range cloudInit.Files {
		if path.Dir(file.Path) == "/etc/kubernetes/pki" {
			files[path.Base(file.Path)] = []byte(file.Content)
		}
	}
	return files, err
}
