package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/fake"
	internalcluster "github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	manager  = "under-test"
	patience = time.Minute
	tick     = 20 * time.Millisecond
)

type object = map[string]any

// tester is what testing.T and rapid.T share.
type tester interface {
	require.TestingT
	Helper()
	Context() context.Context
}

// cluster is a namespace on a server, with a client that plays everyone but the library.
type cluster struct {
	t         tester
	cfg       *rest.Config
	client    dynamic.Interface
	resources *internalcluster.Resources
	ns        string
	// newApplier is NewForConfig, unless a test goes through another client.
	newApplier func(*rest.Config, reconcile.Options) (*reconcile.Applier, error)
}

func connect(t *testing.T, cfg *rest.Config) *cluster {
	t.Helper()
	cfg.WarningHandler = rest.NoWarnings{}
	c := &cluster{
		t: t, cfg: cfg, client: dynamic.NewForConfigOrDie(cfg), ns: testenv.Namespace(t, cfg),
		resources: internalcluster.ResourcesFromDiscovery(discovery.NewDiscoveryClientForConfigOrDie(cfg).RESTClient()),
	}
	c.install(parse(t, readScenarioFile(t, "crds.yaml")))
	return c
}

func onReal(t *testing.T) *cluster { return connect(t, testenv.Real(t)) }
func onFake(t *testing.T) *cluster { return connect(t, fake.New(t, fake.Options{}).Config()) }

// onBoth runs a test on the real server and on the fake.
func onBoth(t *testing.T, test func(*testing.T, *cluster)) {
	t.Run("real", func(t *testing.T) { test(t, onReal(t)) })
	t.Run("fake", func(t *testing.T) { test(t, onFake(t)) })
}

// strategy is a way to make the library use one.
type strategy string

var strategies = []strategy{"ssa", "merge", "replace"}

// underEach runs a test on both servers under each strategy.
func underEach(t *testing.T, test func(*testing.T, *cluster, strategy)) {
	for _, s := range strategies {
		t.Run(string(s), func(t *testing.T) { onBoth(t, func(t *testing.T, c *cluster) { test(t, c, s) }) })
	}
}

func (s strategy) options(opts reconcile.Options) reconcile.Options {
	opts.DisableSSA = opts.DisableSSA || s == "merge"
	return opts
}

// mark returns a manifest that asks for the strategy.
func (s strategy) mark(u *unstructured.Unstructured) *unstructured.Unstructured {
	if s != "replace" {
		return u
	}
	return annotated(u, "replace", "true")
}

func annotated(u *unstructured.Unstructured, directive, value string) *unstructured.Unstructured {
	return with(u, value, "metadata", "annotations", "eno.azure.io/"+directive)
}

func with(u *unstructured.Unstructured, value any, keys ...string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: jsonval.With(u.Object, value, keys...)}
}

func readScenarioFile(t tester, name string) string {
	text, err := os.ReadFile("../testdata/scenarios/" + name)
	require.NoError(t, err)
	return string(text)
}

func parse(t tester, text string) (obj object) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	require.NoError(t, utiljson.Unmarshal(asJSON, &obj))
	return obj
}

var lastName atomic.Int64

func freshName() string { return fmt.Sprint("object-", lastName.Add(1)) }

// manifest lays YAML over the scenarios' starting object of a kind, under a fresh name.
func (c *cluster) manifest(kind, text string) *unstructured.Unstructured {
	c.t.Helper()
	return c.named(freshName(), kind, parse(c.t, text))
}

// edit lays YAML over the starting object that a manifest was made from.
func (c *cluster) edit(u *unstructured.Unstructured, text string) *unstructured.Unstructured {
	c.t.Helper()
	return c.named(u.GetName(), u.GetKind(), parse(c.t, text))
}

// startingObjects are parsed once, and never changed.
var startingObjects struct {
	sync.Once
	byKind object
}

func (c *cluster) named(name, kind string, top object) *unstructured.Unstructured {
	startingObjects.Do(func() {
		startingObjects.byKind = parse(c.t, readScenarioFile(c.t, "objects.yaml")+readScenarioFile(c.t, "more-objects.yaml"))
	})
	u := &unstructured.Unstructured{Object: layOver(jsonval.Map(startingObjects.byKind, kind), top)}
	u.SetName(name)
	if r, err := c.resources.Get(c.t.Context(), u.GroupVersionKind()); err != nil || r.Namespaced {
		u.SetNamespace(c.ns)
	}
	return u
}

// layOver merges maps, lets lists and nulls stand, and expands pod and container.
func layOver(base, top object) object {
	out := jsonval.Copy(overlay(base, jsonval.Without(top, "pod", "container")))
	if pod, ok := top["pod"].(object); ok {
		out = overlay(out, jsonval.With(nil, jsonval.Copy(pod), "spec", "template", "spec"))
	}
	if container, ok := top["container"].(object); ok {
		containers := jsonval.Get(out, "spec", "template", "spec", "containers").([]any)
		containers[0] = overlay(containers[0].(object), container)
	}
	return out
}

func overlay(base, top object) object {
	out := jsonval.Without(base)
	for key, v := range top {
		if below, isMap := out[key].(object); isMap {
			if above, isMap := v.(object); isMap {
				v = overlay(below, above)
			}
		}
		out[key] = v
	}
	return out
}

func (c *cluster) endpoint(u *unstructured.Unstructured) dynamic.ResourceInterface {
	c.t.Helper()
	r, err := c.resources.Get(c.t.Context(), u.GroupVersionKind())
	require.NoError(c.t, err)
	return c.client.Resource(r.GroupVersionResource).Namespace(u.GetNamespace())
}

// install creates a CRD unless it exists, and waits until its kind is served.
func (c *cluster) install(crd object) {
	c.t.Helper()
	u := &unstructured.Unstructured{Object: crd}
	if _, err := c.endpoint(u).Create(c.t.Context(), u, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		require.NoError(c.t, err)
	}
	sample := &unstructured.Unstructured{}
	sample.SetKind(jsonval.String(crd, "spec", "names", "kind"))
	sample.SetAPIVersion(jsonval.String(crd, "spec", "group") + "/" + jsonval.Get(crd, "spec", "versions").([]any)[0].(object)["name"].(string))
	require.Eventually(c.t, func() bool {
		r, err := c.resources.Get(c.t.Context(), sample.GroupVersionKind())
		if !meta.IsNoMatchError(err) {
			_, err = c.client.Resource(r.GroupVersionResource).List(c.t.Context(), metav1.ListOptions{Limit: 1})
		}
		return err == nil
	}, patience, tick)
}

// get returns the live object, or nil.
func (c *cluster) get(u *unstructured.Unstructured) *unstructured.Unstructured {
	c.t.Helper()
	live, err := c.endpoint(u).Get(c.t.Context(), u.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(c.t, err)
	return live
}

func (c *cluster) create(u *unstructured.Unstructured, by string) *unstructured.Unstructured {
	c.t.Helper()
	live, err := c.endpoint(u).Create(c.t.Context(), u, metav1.CreateOptions{FieldManager: by})
	require.NoError(c.t, err)
	return live
}

// patch sends YAML as a merge patch, or as a JSON patch if it is a list.
func (c *cluster) patch(u *unstructured.Unstructured, by, text string, subresource ...string) *unstructured.Unstructured {
	c.t.Helper()
	body, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(c.t, err)
	kind := types.MergePatchType
	if body[0] == '[' {
		kind = types.JSONPatchType
	}
	live, err := c.endpoint(u).Patch(c.t.Context(), u.GetName(), kind, body, metav1.PatchOptions{FieldManager: by}, subresource...)
	require.NoError(c.t, err)
	return live
}

func (c *cluster) delete(u *unstructured.Unstructured) {
	c.t.Helper()
	background := metav1.DeletePropagationBackground
	require.NoError(c.t, c.endpoint(u).Delete(c.t.Context(), u.GetName(), metav1.DeleteOptions{PropagationPolicy: &background}))
}

// wants checks the live object: maps match as subsets, lists item by item, and null means absent.
func (c *cluster) wants(u *unstructured.Unstructured, text string) {
	c.t.Helper()
	live := c.get(u)
	require.NotNil(c.t, live)
	requireSubset(c.t, parse(c.t, text), live.Object, "")
}

func requireSubset(t tester, want, got any, path string) {
	t.Helper()
	switch want := want.(type) {
	case object:
		fields, _ := got.(object)
		require.True(t, fields != nil || len(want) > 0, "%s is absent", path)
		for key, v := range want {
			requireSubset(t, v, fields[key], path+"."+key)
		}
	case []any:
		require.Len(t, got, len(want), path)
		for i, v := range want {
			requireSubset(t, v, got.([]any)[i], fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		require.Equal(t, want, got, path)
	}
}

// applier is the library under test, with a log of its requests for objects.
type applier struct {
	*reconcile.Applier
	t tester
	// around, if set, stands between the library and the server.
	around func(*http.Request, http.RoundTripper) (*http.Response, error)

	mu  sync.Mutex
	log []string
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (c *cluster) applier(opts reconcile.Options) *applier {
	c.t.Helper()
	a := &applier{t: c.t}
	if opts.FieldManager == "" {
		opts.FieldManager = manager
	}
	cfg := rest.CopyConfig(c.cfg)
	cfg.Wrap(func(server http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if !isDiscovery(r) {
				a.mu.Lock()
				a.log = append(a.log, verbOf(r))
				a.mu.Unlock()
			}
			if a.around != nil {
				return a.around(r, server)
			}
			return server.RoundTrip(r)
		})
	})
	var err error
	if c.newApplier != nil {
		a.Applier, err = c.newApplier(cfg, opts)
	} else {
		a.Applier, err = reconcile.NewForConfig(cfg, opts)
	}
	require.NoError(c.t, err)
	return a
}

func isDiscovery(r *http.Request) bool {
	parts := strings.Split(r.URL.Path, "/")
	return parts[1] == "openapi" || (parts[1] == "api" && len(parts) <= 3) || (parts[1] == "apis" && len(parts) <= 4)
}

func verbOf(r *http.Request) string {
	verb := r.Method
	if r.Header.Get("Content-Type") == string(types.ApplyPatchType) {
		verb = "APPLY"
	}
	if r.URL.Query().Has("dryRun") {
		verb += " dry"
	}
	return verb
}

// requests returns the requests since it was last called.
func (a *applier) requests() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	log := a.log
	a.log = nil
	return log
}

// writes is requests without reads and dry runs.
func (a *applier) writes() []string {
	return slices.DeleteFunc(a.requests(), func(verb string) bool { return verb == "GET" || strings.HasSuffix(verb, " dry") })
}

// must applies, and requires the action.
func (a *applier) must(action reconcile.Action, desired reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.t.Helper()
	result, err := a.Apply(a.t.Context(), desired, opts...)
	require.NoError(a.t, err)
	require.Equal(a.t, action, result.Action, "%+v", result.Changes)
	return result
}

// refuses applies, and requires an error that names the object and holds the words.
func (a *applier) refuses(desired reconcile.Object, words []string, opts ...reconcile.Option) error {
	a.t.Helper()
	_, err := a.Apply(a.t.Context(), desired, opts...)
	for _, word := range append(words, desired.GetName()) {
		require.ErrorContains(a.t, err, word)
	}
	return err
}

func words(w ...string) []string { return w }
