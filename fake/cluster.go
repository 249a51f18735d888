package fake

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake/internal/server"
)

// Options configure a [Cluster]. The zero value is an empty cluster with the built-in kinds.
type Options struct {
	// Scheme names the kinds of typed Objects, and its own kinds are served even without a CRD.
	// Such a kind is namespaced, takes its schema from its Go type, and has a status subresource
	// if it has a Status field. Seed the CRD for anything else: cluster scope, an irregular plural,
	// defaults, validation or keyed lists.
	Scheme *runtime.Scheme

	// Objects exist from the start, CRDs too, in any order. They are defaulted and validated as in a
	// create, but keep their status, uid, generation, timestamps and managedFields. Without
	// managedFields they belong to the manager "seed". Their namespaces are created if need be,
	// and an object that needs one and names none goes in "default".
	Objects []runtime.Object

	// DisableSSA answers every server-side apply with 415, as a server without the feature does.
	// Other writes are still recorded in managedFields.
	DisableSSA bool

	// Intercept sees each request that [Cluster.Requests] logs, before the cluster does.
	// If it returns nil the request goes ahead. An error from k8s.io/apimachinery/pkg/api/errors
	// becomes the reply, and any other error is a failure of the transport.
	//
	// It sees no object and cannot change one, so it cannot play a webhook: use Webhooks for that.
	//
	// It runs on the client's goroutine with no lock held, so it may be called concurrently,
	// and it may race the request by writing through [Cluster.ConfigAs].
	Intercept func(Request) error

	// Envtest makes the cluster behave as envtest's control plane does, for a suite that was written for that:
	//
	//   - No garbage collector or namespace controller runs. Dependents outlive their owner, and
	//     a deleted namespace or PersistentVolumeClaim stays terminating.
	//   - The "kubernetes" Service, the default roles and the system priority classes exist.
	//   - A request that impersonates a user may do only what that user's roles permit.
	//   - The status of a workload is validated, so readyReplicas cannot exceed replicas.
	//   - A deleted pod that has a node stays for its grace period, which no kubelet ends.
	//     Any other pod is seen to terminate before it goes.
	//   - A new Node is tainted as not ready, and a Service's address must lie in 10.0.0.0/16.
	//   - Discovery is aggregated, and a reply takes a few milliseconds, in which caches and controllers catch up.
	//   - Webhooks with a loopback URL are called. A call to any other URL fails, and so does a call
	//     to a Service unless Webhooks is set.
	//
	// The delays are there because suites count on them: a test that does not wait for its controller passes on
	// envtest only because each request takes time. Such a test can still lose the race here, so make it wait.
	//
	// envtest still installs CRDs and webhook configurations. Its AddUser and ControlPlane need its own server. In
	// their place use impersonation, [Cluster.ConfigForServiceAccount] or [Cluster.Kubeconfig].
	Envtest bool

	// Webhooks answers, in process, every admission and conversion webhook that names a Service.
	// It gets the path that the webhook's configuration gives, and it may use the cluster itself.
	// The configurations are ordinary objects: seed or create them. Seeding calls no admission webhook.
	Webhooks http.Handler

	// AutoReady calls [Cluster.SetReady] on a Deployment, StatefulSet, DaemonSet, ReplicaSet,
	// ReplicationController, Job or Pod each time that it is created or its generation moves.
	// The reply to that write still shows the old status, as in a cluster. A status that the test
	// seeds or writes stays until the generation moves, and a suspended Job does not run.
	AutoReady bool
}

// Cluster is an in-memory API server. It is safe for concurrent use.
type Cluster struct {
	server    *server.Server
	intercept func(Request) error

	mu       sync.Mutex
	requests []Request

	socketMu sync.Mutex
	socket   *socket // or nil
}

// New starts a cluster that is closed when the test ends. Bad options fail the test.
func New(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Start starts a cluster outside a test. The caller closes it.
func Start(opts Options) (*Cluster, error) {
	s := server.New(server.Options{
		Scheme: opts.Scheme, DisableSSA: opts.DisableSSA, Envtest: opts.Envtest, Webhooks: opts.Webhooks, AutoReady: opts.AutoReady,
	})
	if err := s.Seed(opts.Objects); err != nil {
		return nil, fmt.Errorf("seeding the fake cluster: %w", err)
	}
	return &Cluster{server: s, intercept: opts.Intercept}, nil
}

// Config returns an administrator's config for the code under test. It has no rate limit and opens no socket.
func (c *Cluster) Config() *rest.Config {
	return config(transport{cluster: c, observed: true, client: server.Client{User: server.Administrator()}})
}

// ConfigForServiceAccount is like [Cluster.Config], but may do only what the cluster's roles and
// bindings permit the ServiceAccount. Anything else gets the 403 that a server sends. Use it to test
// an operator's role.yaml. The ServiceAccount need not exist, and a binding may name a default
// ClusterRole, such as view, under any options.
func (c *Cluster) ConfigForServiceAccount(namespace, name string) *rest.Config {
	return config(transport{cluster: c, observed: true, client: server.Client{User: server.ServiceAccount(namespace, name)}})
}

// ConfigAs returns a config for playing someone else, such as an autoscaler or a person with kubectl.
// Writes that name no field manager are made as manager. Its requests are neither logged nor
// intercepted, so they do not disturb what a test counts.
func (c *Cluster) ConfigAs(manager string) *rest.Config {
	return config(transport{cluster: c, client: server.Client{User: server.Administrator(), Manager: manager}})
}

func config(t transport) *rest.Config {
	return &rest.Config{
		Host: "http://fake.invalid", Transport: t, QPS: -1,
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
	}
}

// Requests returns every request so far, failed ones too, in order of arrival.
// It leaves out those made through [Cluster.ConfigAs].
func (c *Cluster) Requests() []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

// PauseWatches holds back every later change from all watches, so that a test can run its code on a
// stale cache. Gets, lists and the initial events of a new watch stay fresh, so let the cache sync first.
// After resume, the watches get what they missed, in order. Pauses may overlap, and calling resume
// again does nothing.
func (c *Cluster) PauseWatches() (resume func()) { return c.server.PauseWatches() }

// Close ends every watch, stops serving [Cluster.Kubeconfig], and makes later requests fail.
// Closing again does nothing.
func (c *Cluster) Close() {
	c.server.Close()
	c.closeSocket()
}
