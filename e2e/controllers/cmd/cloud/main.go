// A stand-in for a cloud, which several management clusters share. It records who made and destroyed each machine.
// A machine is only a Node in the API server of KUBECONFIG, which plays every workload cluster.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

type request struct {
	Account, Cluster, Name, ID, Token, UserData string
	ControlPlane, Stalled                       bool
}

type machine struct {
	ID          string `json:"id"`
	Cluster     string `json:"cluster"`
	Name        string `json:"name"`
	Role        string `json:"role"`
	MadeBy      string `json:"madeBy"`
	DestroyedBy string `json:"destroyedBy,omitempty"`
	token       string
	booted      bool
}

type progress struct {
	ID   string
	Done bool
}

type cloud struct {
	config    *rest.Config
	workload  kubernetes.Interface
	machines  []*machine
	balancers map[string]*balancer
	// Clusters whose machines neither finish booting nor get destroyed.
	stalled map[string]bool
}

func main() {
	port := flag.String("port", "0", "on 127.0.0.1")
	flag.Parse()
	workload := config.GetConfigOrDie()
	c := &cloud{workload, kubernetes.NewForConfigOrDie(workload), []*machine{}, map[string]*balancer{}, map[string]bool{}}
	var lock sync.Mutex
	for verb, act := range map[string]func(request) (any, error){
		"balancer": c.balancer,
		"make":     c.make,
		"destroy":  c.destroy,
		"machines": func(request) (any, error) { return c.machines, nil },
		"stall":    func(r request) (any, error) { c.stalled[r.Cluster] = r.Stalled; return c.stalled, nil },
	} {
		http.HandleFunc("POST /"+verb, func(writer http.ResponseWriter, incoming *http.Request) {
			var r request
			var answer any
			err := json.NewDecoder(incoming.Body).Decode(&r)
			lock.Lock()
			defer lock.Unlock()
			if err == nil {
				answer, err = act(r)
			}
			if err == nil {
				err = json.NewEncoder(writer).Encode(answer)
			}
			if err != nil {
				http.Error(writer, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:"+*port, nil))
}

func (c *cloud) find(r request) *machine {
	index := slices.IndexFunc(c.machines, func(m *machine) bool { return m.ID == r.ID || m.token == r.Token })
	if index < 0 {
		return nil
	}
	return c.machines[index]
}

// A request with the token of an earlier one asks how far that has come.
func (c *cloud) make(r request) (any, error) {
	m := c.find(r)
	if m == nil {
		m = &machine{ID: fmt.Sprintf("cloud://m-%d", len(c.machines)), Cluster: r.Cluster, Name: r.Name, Role: roleOf(r), MadeBy: r.Account, token: r.Token}
		c.machines = append(c.machines, m)
	}
	if !m.booted && !c.stalled[m.Cluster] {
		if err := c.boot(m, r.UserData); err != nil {
			return nil, err
		}
		m.booted = true
	}
	return progress{m.ID, m.booted}, nil
}

func roleOf(r request) string {
	switch {
	case strings.Contains(r.UserData, "kubeadm init"):
		return "first control plane"
	case r.ControlPlane:
		return "control plane"
	default:
		return "worker"
	}
}

func (c *cloud) destroy(r request) (any, error) {
	if c.stalled[r.Cluster] {
		return progress{}, nil
	}
	if m := c.find(r); m != nil && m.DestroyedBy == "" {
		m.DestroyedBy = r.Account
	}
	return progress{Done: true}, nil
}
