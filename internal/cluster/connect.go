package cluster

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// discoveryTimeout is what client-go's own discovery client allows a request.
const discoveryTimeout = 32 * time.Second

// ForConfig returns the Cluster of an API server. It makes no request.
func ForConfig(cfg *rest.Config) (*Cluster, error) {
	cfg = collectingWarnings(cfg)
	if cfg.QPS == 0 && cfg.RateLimiter == nil {
		// client-go would allow 5 requests a second. Like controller-runtime, we leave it to the
		// server's priority and fairness unless the caller set a limit.
		// See DefaultQPS in https://github.com/kubernetes/client-go/blob/v0.34.3/rest/config.go
		cfg.QPS = -1
	}
	httpClient, err := rest.HTTPClientFor(dynamic.ConfigFor(cfg))
	if err != nil {
		return nil, err
	}
	client, err := newDynamicClient(cfg, httpClient)
	if err != nil {
		return nil, err
	}
	impatient := *httpClient
	impatient.Timeout = cmp.Or(cfg.Timeout, discoveryTimeout)
	root, err := discovery.NewDiscoveryClientForConfigAndClient(cfg, &impatient)
	if err != nil {
		return nil, err
	}
	c := New(dynamicClient{client}, ResourcesFromDiscovery(root.RESTClient()), ofAPIServer)
	c.Schemas = SchemasFromREST(root.RESTClient())
	return c, nil
}

// ForDynamic returns the Cluster behind a dynamic client, which may be client-go's fake.
func ForDynamic(client dynamic.Interface, mapper meta.RESTMapper) *Cluster {
	resources := ResourcesFrom(Mapper{RESTMapper: mapper})
	if _, isReal := client.(*dynamic.DynamicClient); isReal {
		return New(dynamicClient{client}, resources, ofAPIServer)
	}
	// The fake cannot apply by itself, but a test's reactors may. Options.DisableSSA decides.
	return New(dynamicClient{client}, resources, Capabilities{ServerSideApply: true})
}
