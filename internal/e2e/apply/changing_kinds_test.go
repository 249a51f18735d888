package apply

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"

	internalcluster "github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

func definitionOf(widget *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: e2e.CustomKind(widget.GroupVersionKind().Group, "v1")}
}

// uninstall deletes a Widget's CRD, and waits until discovery has lost its group.
func uninstall(c *e2e.Cluster, crd *unstructured.Unstructured) {
	c.Delete(crd)
	kind := schema.GroupKind{Group: strings.TrimPrefix(crd.GetName(), "widgets."), Kind: "Widget"}
	require.EventuallyWithT(c.T, func(collect *assert.CollectT) {
		_, err := c.Resources.Versions(c.T.Context(), kind)
		require.ErrorIs(collect, err, internalcluster.ErrNotInstalled)
		require.Nil(collect, c.Get(crd))
	}, e2e.Patience, e2e.Tick)
	c.Resources.Forget(kind.WithVersion("v1"))
}

const poolSchema = `
type: object
properties:
  status: {type: object, properties: {replicas: {type: integer}}}
  spec:
    type: object
    properties:
      image: {type: string}
      zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}
      port: {type: integer}
      replicas: {type: integer, default: 1}
      instances: {type: integer, default: 1}
      workers: {type: object, default: {}, properties: {count: {type: integer, default: 1}, class: {type: string}}}
      atomic: {type: object, x-kubernetes-map-type: atomic, properties: {count: {type: integer, default: 1}, class: {type: string}}}`

// installScalable installs a Widget whose scale subresource is on that field, and returns a blank one.
func installScalable(c *e2e.Cluster, replicas string) *unstructured.Unstructured {
	widget := c.InstallKind(poolSchema, "v1")
	addScale(c, widget, replicas)
	return widget
}

func addScale(c *e2e.Cluster, widget *unstructured.Unstructured, replicas string) {
	c.Patch(definitionOf(widget), "admin",
		`[{op: add, path: /spec/versions/0/subresources, value: {scale: {specReplicasPath: `+replicas+`, statusReplicasPath: .status.replicas}}}]`)
	require.Eventually(c.T, func() bool {
		r, err := c.Resources.Refresh(c.T.Context(), widget.GroupVersionKind())
		return err == nil && r.Scale == internalcluster.Present
	}, e2e.Patience, e2e.Tick)
}

// outage answers the requests whose path holds a text with an error.
type outage struct {
	text string
	err  *apierrors.StatusError
}

func (o outage) around(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	if strings.Contains(r.URL.Path, o.text) {
		return e2e.Refusal(r, o.err), nil
	}
	return server.RoundTrip(r)
}

var errNoPermission = apierrors.NewForbidden(schema.GroupResource{}, "", assert.AnError)

// createsSoon is for an Applier whose mapper lists all groups, which follows a new CRD by a moment.
func createsSoon(a *e2e.Applier, desired *unstructured.Unstructured) {
	a.T.Helper()
	require.EventuallyWithT(a.T, func(collect *assert.CollectT) {
		_, err := a.Apply(a.T.Context(), desired)
		require.NoError(collect, err)
	}, e2e.Patience, e2e.Tick)
}

func TestTheFieldBehindAScaleSubresourceIsKept(t *testing.T) {
	c := e2e.OnReal(t)
	for path, count := range map[string]string{".spec.instances": `instances: 7`, ".spec.workers.count": `workers: {count: 7}`} {
		widget := installScalable(c, path)
		for _, s := range e2e.Strategies {
			for _, start := range []func(reconcile.Options) *e2e.Applier{c.Applier, c.WithMapper} {
				a, name := start(s.Options(reconcile.Options{})), e2e.FreshName()
				createsSoon(a, s.Mark(c.WithSpec(widget, name, `{image: a, port: 80, replicas: 3, `+count+`}`)))
				dropped := s.Mark(c.WithSpec(widget, name, `{image: b}`))
				assert.Empty(t, a.Must(reconcile.Updated, dropped).Warnings)
				c.Wants(dropped, `spec: {image: b, port: null, replicas: 1, `+count+`}`)
				start(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, dropped)
				c.Wants(dropped, `spec: {`+count+`}`)
			}
		}
	}
}

func TestAReplicaCountInAnAtomicStructIsKept(t *testing.T) {
	c := e2e.OnReal(t)
	widget := installScalable(c, ".spec.atomic.count")
	openAPI := discovery.NewDiscoveryClientForConfigOrDie(c.Config).OpenAPIV3()
	for _, s := range e2e.Strategies {
		for _, start := range []func(reconcile.Options) *e2e.Applier{c.Applier, c.WithMapper} {
			for _, dropped := range []string{`{image: b, atomic: {class: a}}`, `{atomic: {class: b}}`, `{image: b}`} {
				a, name := start(s.Options(reconcile.Options{OpenAPI: openAPI})), e2e.FreshName()
				createsSoon(a, s.Mark(c.WithSpec(widget, name, `{atomic: {class: a, count: 7}}`)))
				desired := s.Mark(c.WithSpec(widget, name, dropped))
				a.Must(reconcile.Updated, desired)
				assert.Equal(t, []any{int64(7)}, e2e.PathOf("spec.atomic.count").Get(c.Get(desired).Object), "%s: %s", s, dropped)
				start(s.Options(reconcile.Options{OpenAPI: openAPI})).Must(reconcile.Unchanged, desired)
				c.Wants(desired, `spec: `+dropped)
			}
		}
	}
}

func TestScalingWhereTheCRDCannotBeRead(t *testing.T) {
	c := e2e.OnReal(t)
	widget := installScalable(c, ".spec.instances")
	for _, s := range e2e.Strategies {
		a := c.Applier(s.Options(reconcile.Options{}))
		scaled, unscaled := e2e.FreshName(), e2e.FreshName()
		a.Must(reconcile.Created, s.Mark(c.WithSpec(widget, scaled, `{image: a, instances: 2}`)))
		a.Must(reconcile.Created, s.Mark(c.WithSpec(widget, unscaled, `{image: a, instances: 7}`)))

		a.Around = outage{"customresourcedefinitions", apierrors.NewServiceUnavailable("down")}.around
		_ = a.Refuses(s.Mark(c.WithSpec(widget, unscaled, `{image: a}`)), e2e.Words("its CRD"))

		a.Around = outage{"customresourcedefinitions", errNoPermission}.around
		desired := s.Mark(c.WithSpec(widget, scaled, `{image: b}`))
		c.Patch(desired, "autoscaler", `spec: {replicas: 7}`, "scale")
		assert.Empty(t, a.Must(reconcile.Updated, desired).Warnings, "managedFields show the field")
		c.Wants(desired, `spec: {image: b, instances: 7}`)

		warnings := fmt.Sprint(a.Must(reconcile.Updated, s.Mark(c.WithSpec(widget, unscaled, `{image: a}`))).Warnings)
		assert.Contains(t, warnings, "`spec.instances`, which may be the replica count")
	}
}

func TestAnUnknownReplicaFieldIsNotRemoved(t *testing.T) {
	c, group := e2e.OnReal(t), e2e.FreshName()+".example"
	crd := e2e.CustomKind(group, "v1")
	maps.Copy(jsonval.Get(crd, "spec", "versions").([]any)[0].(e2e.Object), e2e.Parse(t, `{
		schema: {openAPIV3Schema: {type: object, properties: {
			spec: {type: object, properties: {image: {type: string}, instances: {type: integer}}},
			status: {type: object, properties: {instances: {type: integer}}}}}},
		subresources: {scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.instances}}}`))
	c.Install(crd)
	for _, s := range e2e.Strategies {
		a, widget, name := c.Applier(s.Options(reconcile.Options{})), c.Widget(group+"/v1"), e2e.FreshName()
		a.Around = outage{"customresourcedefinitions", errNoPermission}.around
		createsSoon(a, s.Mark(c.WithSpec(widget, name, `{image: a, instances: 7}`)))
		a.Must(reconcile.Updated, s.Mark(c.WithSpec(widget, name, `{image: b, instances: 7}`)))

		dropped := s.Mark(c.WithSpec(widget, name, `{image: c}`))
		assert.False(t, reconcile.IsTerminal(a.Refuses(dropped, e2e.Words("`spec.instances`", "allow get on customresourcedefinitions"))))
		c.Wants(dropped, `spec: {image: b, instances: 7}`)
		a.Must(reconcile.Updated, dropped, reconcile.WithIgnore("spec.instances"))
		c.Wants(dropped, `spec: {image: c, instances: 7}`)
	}
}

func TestACRDThatGainsOrMovesItsScaleSubresource(t *testing.T) {
	c := e2e.OnReal(t)
	widget := c.InstallKind(poolSchema, "v1")
	var later []func()
	for _, s := range e2e.Strategies {
		for _, a := range []*e2e.Applier{c.Applier(s.Options(reconcile.Options{})), c.WithMapper(s.Options(reconcile.Options{}))} {
			name := e2e.FreshName()
			createsSoon(a, s.Mark(c.WithSpec(widget, name, `{port: 80, replicas: 7, instances: 7}`)))
			a.Must(reconcile.Updated, s.Mark(c.WithSpec(widget, name, `{replicas: 7, instances: 7}`)))
			specs := []string{`{image: a, instances: 7}`, `{image: b, replicas: 7}`}
			later = append(later, func() {
				desired := s.Mark(c.WithSpec(widget, name, specs[0]))
				specs = specs[1:]
				a.Must(reconcile.Updated, desired)
				c.Wants(desired, `spec: {replicas: 7, instances: 7}`)
			})
		}
	}
	for _, path := range []string{".spec.replicas", ".spec.instances"} {
		addScale(c, widget, path)
		for _, dropCount := range later {
			dropCount()
		}
	}
}

const (
	listSchema   = `{type: array, items: {type: object, required: [name], properties: {name: {type: string}, size: {type: integer}}}`
	atomicList   = listSchema + `}`
	keyedList    = listSchema + `, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name]}`
	ourItem      = `{items: [{name: ours, size: 1}]}`
	ourOtherItem = `{items: [{name: ours, size: 2}]}`
)

func specWith(properties string) string {
	return `{type: object, properties: {spec: {type: object, properties: {` + properties + `}}}}`
}

// addsTheirItem applies an item as another manager, as soon as the server merges the list by key.
func addsTheirItem(c *e2e.Cluster, ours *unstructured.Unstructured) {
	bare := c.WithSpec(c.Widget(ours.GetAPIVersion()), ours.GetName(), `{items: [{name: theirs}]}`)
	require.EventuallyWithT(c.T, func(collect *assert.CollectT) {
		_, err := c.Endpoint(bare).Apply(c.T.Context(), bare.GetName(), bare, metav1.ApplyOptions{FieldManager: "on-call"})
		require.NoError(collect, err)
	}, e2e.Patience, e2e.Tick)
}

func cachedOpenAPI(c *e2e.Cluster) reconcile.Options {
	return reconcile.Options{DisableSSA: true, OpenAPI: memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(c.Config)).OpenAPIV3()}
}

// awaitSchema waits until the server publishes a kind's schema.
func awaitSchema(c *e2e.Cluster, widget *unstructured.Unstructured) {
	schemas := internalcluster.SchemasFromREST(discovery.NewDiscoveryClientForConfigOrDie(c.Config).RESTClient())
	require.Eventually(c.T, func() bool {
		published, err := schemas.Refresh(c.T.Context(), widget.GroupVersionKind())
		return err == nil && published.Type != nil
	}, e2e.Patience, e2e.Tick)
}

func TestAListThatGainsKeysKeepsOthersItems(t *testing.T) {
	c := e2e.OnReal(t)
	for before, first := range map[string]string{"items: " + atomicList: ourItem, "other: {type: string}": `{other: a}`} {
		widget := c.InstallKind(specWith(before), "v1")
		awaitSchema(c, widget)
		appliers := map[string]*e2e.Applier{
			"merge": c.Applier(reconcile.Options{DisableSSA: true}), "ssa": c.Applier(reconcile.Options{}),
			"never-refreshed": c.Applier(cachedOpenAPI(c)), "no-longer-allowed": c.Applier(reconcile.Options{DisableSSA: true}),
		}
		for name, a := range appliers {
			a.Must(reconcile.Created, c.WithSpec(widget, name, first))
		}
		appliers["no-longer-allowed"].Around = outage{"/openapi", errNoPermission}.around

		c.Patch(definitionOf(widget), "admin", `[{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/items, value: `+keyedList+`}]`)
		for name, a := range appliers {
			desired := c.WithSpec(widget, name, ourOtherItem)
			addsTheirItem(c, desired)
			a.Must(reconcile.Updated, desired)
			assert.ElementsMatch(t, []any{e2e.Object{"name": "ours", "size": int64(2)}, e2e.Object{"name": "theirs"}},
				e2e.PathOf("spec.items[*]").Get(c.Get(desired).Object), "%s after %s", name, before)
		}
	}
}

func TestOthersItemsStayWhereOpenAPIIsRefused(t *testing.T) {
	c := e2e.OnReal(t)
	widget := c.InstallKind(specWith("items: "+keyedList), "v1beta1")
	for _, answer := range []*apierrors.StatusError{errNoPermission, apierrors.NewNotFound(schema.GroupResource{}, "")} {
		cfg := rest.CopyConfig(c.Config)
		cfg.Wrap(func(server http.RoundTripper) http.RoundTripper {
			return e2e.RoundTripper(func(r *http.Request) (*http.Response, error) { return outage{"/openapi", answer}.around(r, server) })
		})
		for _, opts := range []reconcile.Options{{}, {OpenAPI: discovery.NewDiscoveryClientForConfigOrDie(cfg).OpenAPIV3()}} {
			opts.DisableSSA = true
			a, name := c.Applier(opts), e2e.FreshName()
			a.Around = outage{"/openapi", answer}.around
			ours := c.WithSpec(widget, name, ourItem)
			a.Must(reconcile.Created, ours)
			addsTheirItem(c, ours)
			a.Must(reconcile.Updated, c.WithSpec(widget, name, ourOtherItem))
			c.Wants(ours, `spec: {items: [{name: ours, size: 2}, {name: theirs}]}`)

			before := c.Patch(ours, "on-call", `metadata: {managedFields: [{}]}`)
			require.Empty(t, before.GetManagedFields())
			assert.False(t, reconcile.IsTerminal(a.Refuses(ours, e2e.Words("`spec.items`", "/openapi"))))
			assert.Equal(t, before, c.Get(ours))
		}
	}
}

func TestACRDThatComesBackWithAnotherScope(t *testing.T) {
	c := e2e.OnReal(t)
	widget := c.Widget(e2e.FreshName() + ".example/v1")
	crd := definitionOf(widget)
	c.Install(crd.Object)
	var applying, deleting []*e2e.Applier
	for _, opts := range []reconcile.Options{{}, {DisableSSA: true}} {
		cached := opts
		cached.Cache = c.Snapshot(widget).As(widget)
		applying = append(applying, c.Applier(opts), c.Applier(cached), c.WithMapper(opts))
		deleting = append(deleting, c.Applier(opts), c.Applier(cached), c.WithMapper(opts))
	}
	for i := range applying {
		createsSoon(applying[i], widget)
		createsSoon(deleting[i], widget)
	}
	for _, tc := range []struct{ scope, namespace string }{{"Cluster", ""}, {"Namespaced", c.Namespace}} {
		uninstall(c, crd)
		c.Install(e2e.With(crd, tc.scope, "spec", "scope").Object)
		require.Eventually(t, func() bool {
			_, err := c.WithMapper(reconcile.Options{}).Plan(t.Context(), widget)
			return err == nil
		}, e2e.Patience, e2e.Tick)
		stored := e2e.With(widget, tc.namespace, "metadata", "namespace")
		for i := range applying {
			assert.Equal(t, tc.namespace, applying[i].Must(reconcile.Created, widget).Ref.Namespace)
			require.NotNil(t, c.Get(stored))
			deleting[i].Deletes(reconcile.Deleted, widget)
			require.Nil(t, c.Get(stored))
		}
	}
}

func TestACachedOpenAPIClient(t *testing.T) {
	c := e2e.OnReal(t)
	t.Run("lacks a later CRD", func(t *testing.T) {
		opts := cachedOpenAPI(c)
		_, err := opts.OpenAPI.Paths()
		require.NoError(t, err)
		a, widget := c.Applier(opts), c.InstallKind(specWith("items: "+keyedList), "v1")
		ours := c.WithSpec(widget, "one", ourItem)
		assert.Contains(t, fmt.Sprint(a.Must(reconcile.Created, ours).Warnings), "uncached")
		addsTheirItem(c, ours)
		a.Must(reconcile.Updated, c.WithSpec(widget, "one", ourOtherItem))
		c.Wants(ours, `spec: {items: [{name: ours, size: 2}, {name: theirs}]}`)
	})
	answering := func(answer e2e.RoundTripper) *e2e.Applier {
		other := *c
		other.Config = rest.CopyConfig(c.Config)
		other.Config.Wrap(func(http.RoundTripper) http.RoundTripper { return answer })
		return c.Applier(cachedOpenAPI(&other))
	}
	t.Run("keeps an error", func(t *testing.T) {
		a := answering(func(*http.Request) (*http.Response, error) { return nil, assert.AnError })
		assert.False(t, reconcile.IsTerminal(a.Refuses(c.Manifest("Scaler", `{}`), e2e.Words("uncached"))))
		assert.Empty(t, a.Writes())
	})
	t.Run("hangs", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		a := answering(func(*http.Request) (*http.Response, error) {
			cancel()
			<-t.Context().Done()
			return nil, assert.AnError
		})
		_, err := a.Apply(ctx, c.Manifest("Scaler", `{}`))
		require.ErrorIs(t, err, context.Canceled)
	})
}
