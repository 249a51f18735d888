package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/kconverge/kconverge/reconcile"
)

// Applier is the library under test, with a log of its requests for objects.
type Applier struct {
	*reconcile.Applier
	T Tester
	// Around, if set, stands between the library and the server.
	Around func(*http.Request, http.RoundTripper) (*http.Response, error)

	mu  sync.Mutex
	log []string
}

// RoundTripper is a function that serves as a transport.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Applier returns a new Applier, as after a restart. Its field manager is Manager, unless opts names another.
func (c *Cluster) Applier(opts reconcile.Options) *Applier {
	c.T.Helper()
	a := &Applier{T: c.T}
	if opts.FieldManager == "" {
		opts.FieldManager = Manager
	}
	cfg := rest.CopyConfig(c.Config)
	cfg.Wrap(func(server http.RoundTripper) http.RoundTripper {
		return RoundTripper(func(r *http.Request) (*http.Response, error) {
			if !IsDiscovery(r) {
				a.mu.Lock()
				a.log = append(a.log, VerbOf(r))
				a.mu.Unlock()
			}
			if a.Around != nil {
				return a.Around(r, server)
			}
			return server.RoundTrip(r)
		})
	})
	var err error
	if c.NewApplier != nil {
		a.Applier, err = c.NewApplier(cfg, opts)
	} else {
		a.Applier, err = reconcile.NewForConfig(cfg, opts)
	}
	require.NoError(c.T, err)
	return a
}

// IsDiscovery reports whether a request asks for discovery or OpenAPI.
func IsDiscovery(r *http.Request) bool {
	parts := strings.Split(r.URL.Path, "/")
	return parts[1] == "openapi" || (parts[1] == "api" && len(parts) <= 3) || (parts[1] == "apis" && len(parts) <= 4)
}

// VerbOf names a request as the log does, such as "GET" or "APPLY dry".
func VerbOf(r *http.Request) string {
	verb := r.Method
	if r.Header.Get("Content-Type") == string(types.ApplyPatchType) {
		verb = "APPLY"
	}
	if r.URL.Query().Has("dryRun") {
		verb += " dry"
	}
	return verb
}

// Requests returns the requests since it was last called.
func (a *Applier) Requests() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	log := a.log
	a.log = nil
	return log
}

// Writes is requests without reads and dry runs.
func (a *Applier) Writes() []string {
	return slices.DeleteFunc(a.Requests(), func(verb string) bool { return verb == "GET" || strings.HasSuffix(verb, " dry") })
}

// Must applies, and requires the action.
func (a *Applier) Must(action reconcile.Action, desired reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.T.Helper()
	result, err := a.Apply(a.T.Context(), desired, opts...)
	require.NoError(a.T, err)
	require.Equal(a.T, action, result.Action, "%+v", result.Changes)
	return result
}

// Refuses applies, and requires an error that names the object and holds the words.
func (a *Applier) Refuses(desired reconcile.Object, words []string, opts ...reconcile.Option) error {
	a.T.Helper()
	_, err := a.Apply(a.T.Context(), desired, opts...)
	for _, word := range append(words, desired.GetName()) {
		require.ErrorContains(a.T, err, word)
	}
	return err
}

// Words is short for a slice of strings.
func Words(w ...string) []string { return w }

// Deletes calls Delete, and requires the action.
func (a *Applier) Deletes(action reconcile.Action, obj reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.T.Helper()
	result, err := a.Delete(a.T.Context(), obj, opts...)
	require.NoError(a.T, err)
	require.Equal(a.T, action, result.Action)
	return result
}

// SetsFields calls ApplyFields, and requires the action.
func (a *Applier) SetsFields(action reconcile.Action, partial reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.T.Helper()
	result, err := a.ApplyFields(a.T.Context(), partial, opts...)
	require.NoError(a.T, err)
	require.Equal(a.T, action, result.Action, "%+v", result.Changes)
	return result
}

// Releases calls ReleaseFields, and requires the action.
func (a *Applier) Releases(action reconcile.Action, obj reconcile.Object, opts ...reconcile.Option) {
	a.T.Helper()
	result, err := a.ReleaseFields(a.T.Context(), obj, opts...)
	require.NoError(a.T, err)
	require.Equal(a.T, action, result.Action, "%+v", result.Changes)
}

// WithMapper returns an Applier from New, with client-go's own mapper and no schemas.
func (c *Cluster) WithMapper(opts reconcile.Options) *Applier {
	opts.FieldManager = Manager
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(c.Config)))
	a, err := reconcile.New(c.Client, mapper, opts)
	require.NoError(c.T, err)
	return &Applier{Applier: a, T: c.T}
}

// Reports calls ApplyStatus, and requires the action.
func (a *Applier) Reports(action reconcile.Action, obj reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.T.Helper()
	result, err := a.ApplyStatus(a.T.Context(), obj, opts...)
	require.NoError(a.T, err)
	require.Equal(a.T, action, result.Action, "%s %+v", result.Reason, result.Changes)
	return result
}
