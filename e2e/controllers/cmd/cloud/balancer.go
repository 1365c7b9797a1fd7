package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// A workload cluster's endpoint. It serves and trusts only the authority that the cluster's first machine was given,
// so a management cluster with another is locked out. It shows only that cluster's Nodes.
type balancer struct {
	port int
	tls  atomic.Pointer[tls.Config]
}

func (c *cloud) balancer(r request) (any, error) {
	if c.balancers[r.Cluster] == nil {
		made, err := listen(r.Cluster, c.config)
		if err != nil {
			return nil, err
		}
		c.balancers[r.Cluster] = made
	}
	return map[string]any{"host": "127.0.0.1", "port": c.balancers[r.Cluster].port}, nil
}

func listen(cluster string, workload *rest.Config) (*balancer, error) {
	server, badServer := url.Parse(workload.Host)
	transport, badTransport := rest.TransportFor(workload)
	listener, badListener := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(badServer, badTransport, badListener); err != nil {
		return nil, err
	}
	b := &balancer{port: listener.Addr().(*net.TCPAddr).Port}
	proxy := &httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(server)
		if query := r.Out.URL.Query(); r.Out.URL.Path == "/api/v1/nodes" {
			query.Set("labelSelector", strings.TrimPrefix(query.Get("labelSelector")+","+clusterLabel+"="+cluster, ","))
			r.Out.URL.RawQuery = query.Encode()
		}
	}}
	// Without a certificate, until trust has been called, every handshake fails.
	current := func(*tls.ClientHelloInfo) (*tls.Config, error) { return b.tls.Load(), nil }
	go http.Serve(tls.NewListener(listener, &tls.Config{GetConfigForClient: current}), proxy)
	return b, nil
}

func (b *balancer) trust(certificate, key []byte) error {
	authority, badAuthority := tls.X509KeyPair(certificate, key)
	own, badKey := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(badAuthority, badKey); err != nil {
		return err
	}
	wanted := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().AddDate(1, 0, 0)}
	signed, err := x509.CreateCertificate(rand.Reader, wanted, authority.Leaf, own.Public(), authority.PrivateKey)
	if err != nil {
		return err
	}
	clients := x509.NewCertPool()
	clients.AddCert(authority.Leaf)
	b.tls.CompareAndSwap(nil, &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: own}},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    clients,
	})
	return nil
}
