package reconcile_test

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
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

func definitionOf(widget *unstructured.Unstructured) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: customKind(widget.GroupVersionKind().Group, "v1")}
}

// uninstall deletes a Widget's CRD, and waits until discovery has lost its group.
func (c *cluster) uninstall(crd *unstructured.Unstructured) {
	c.delete(crd)
	kind := schema.GroupKind{Group: strings.TrimPrefix(crd.GetName(), "widgets."), Kind: "Widget"}
	require.EventuallyWithT(c.t, func(collect *assert.CollectT) {
		_, err := c.resources.Versions(c.t.Context(), kind)
		require.ErrorIs(collect, err, internalcluster.ErrNotInstalled)
		require.Nil(collect, c.get(crd))
	}, patience, tick)
	c.resources.Forget(kind.WithVersion("v1"))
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
func (c *cluster) installScalable(replicas string) *unstructured.Unstructured {
	widget := c.installKind(poolSchema, "v1")
	c.addScale(widget, replicas)
	return widget
}

func (c *cluster) addScale(widget *unstructured.Unstructured, replicas string) {
	c.patch(definitionOf(widget), "admin",
		`[{op: add, path: /spec/versions/0/subresources, value: {scale: {specReplicasPath: `+replicas+`, statusReplicasPath: .status.replicas}}}]`)
	require.Eventually(c.t, func() bool {
		r, err := c.resources.Refresh(c.t.Context(), widget.GroupVersionKind())
		return err == nil && r.Scale == internalcluster.Present
	}, patience, tick)
}

// withSpec returns a Widget of that name and spec.
func (c *cluster) withSpec(widget *unstructured.Unstructured, name, spec string) *unstructured.Unstructured {
	return with(with(widget, name, "metadata", "name"), parse(c.t, spec), "spec")
}

// outage answers the requests whose path holds a text with an error.
type outage struct {
	text string
	err  *apierrors.StatusError
}

func (o outage) around(r *http.Request, server http.RoundTripper) (*http.Response, error) {
	if strings.Contains(r.URL.Path, o.text) {
		return refusal(r, o.err), nil
	}
	return server.RoundTrip(r)
}

var errNoPermission = apierrors.NewForbidden(schema.GroupResource{}, "", assert.AnError)

// createsSoon is for an Applier whose mapper lists all groups, which follows a new CRD by a moment.
func (a *applier) createsSoon(desired *unstructured.Unstructured) {
	a.t.Helper()
	require.EventuallyWithT(a.t, func(collect *assert.CollectT) {
		_, err := a.Apply(a.t.Context(), desired)
		require.NoError(collect, err)
	}, patience, tick)
}

func TestTheFieldBehindAScaleSubresourceIsKept(t *testing.T) {
	c := onReal(t)
	for path, count := range map[string]string{".spec.instances": `instances: 7`, ".spec.workers.count": `workers: {count: 7}`} {
		widget := c.installScalable(path)
		for _, s := range strategies {
			for _, start := range []func(reconcile.Options) *applier{c.applier, c.withMapper} {
				a, name := start(s.options(reconcile.Options{})), freshName()
				a.createsSoon(s.mark(c.withSpec(widget, name, `{image: a, port: 80, replicas: 3, `+count+`}`)))
				dropped := s.mark(c.withSpec(widget, name, `{image: b}`))
				assert.Empty(t, a.must(reconcile.Updated, dropped).Warnings)
				c.wants(dropped, `spec: {image: b, port: null, replicas: 1, `+count+`}`)
				start(s.options(reconcile.Options{})).must(reconcile.Unchanged, dropped)
				c.wants(dropped, `spec: {`+count+`}`)
			}
		}
	}
}

func TestAReplicaCountInAnAtomicStructIsKept(t *testing.T) {
	c := onReal(t)
	widget := c.installScalable(".spec.atomic.count")
	openAPI := discovery.NewDiscoveryClientForConfigOrDie(c.cfg).OpenAPIV3()
	for _, s := range strategies {
		for _, start := range []func(reconcile.Options) *applier{c.applier, c.withMapper} {
			for _, dropped := range []string{`{image: b, atomic: {class: a}}`, `{atomic: {class: b}}`, `{image: b}`} {
				a, name := start(s.options(reconcile.Options{OpenAPI: openAPI})), freshName()
				a.createsSoon(s.mark(c.withSpec(widget, name, `{atomic: {class: a, count: 7}}`)))
				desired := s.mark(c.withSpec(widget, name, dropped))
				a.must(reconcile.Updated, desired)
				assert.Equal(t, []any{int64(7)}, pathOf("spec.atomic.count").Get(c.get(desired).Object), "%s: %s", s, dropped)
				start(s.options(reconcile.Options{OpenAPI: openAPI})).must(reconcile.Unchanged, desired)
				c.wants(desired, `spec: `+dropped)
			}
		}
	}
}

func TestScalingWhereTheCRDCannotBeRead(t *testing.T) {
	c := onReal(t)
	widget := c.installScalable(".spec.instances")
	for _, s := range strategies {
		a := c.applier(s.options(reconcile.Options{}))
		scaled, unscaled := freshName(), freshName()
		a.must(reconcile.Created, s.mark(c.withSpec(widget, scaled, `{image: a, instances: 2}`)))
		a.must(reconcile.Created, s.mark(c.withSpec(widget, unscaled, `{image: a, instances: 7}`)))

		a.around = outage{"customresourcedefinitions", apierrors.NewServiceUnavailable("down")}.around
		_ = a.refuses(s.mark(c.withSpec(widget, unscaled, `{image: a}`)), words("its CRD"))

		a.around = outage{"customresourcedefinitions", errNoPermission}.around
		desired := s.mark(c.withSpec(widget, scaled, `{image: b}`))
		c.patch(desired, "autoscaler", `spec: {replicas: 7}`, "scale")
		assert.Empty(t, a.must(reconcile.Updated, desired).Warnings, "managedFields show the field")
		c.wants(desired, `spec: {image: b, instances: 7}`)

		warnings := fmt.Sprint(a.must(reconcile.Updated, s.mark(c.withSpec(widget, unscaled, `{image: a}`))).Warnings)
		assert.Contains(t, warnings, "`spec.instances`, which may be the replica count")
	}
}

func TestAnUnknownReplicaFieldIsNotRemoved(t *testing.T) {
	c, group := onReal(t), freshName()+".example"
	crd := customKind(group, "v1")
	maps.Copy(jsonval.Get(crd, "spec", "versions").([]any)[0].(object), parse(t, `{
		schema: {openAPIV3Schema: {type: object, properties: {
			spec: {type: object, properties: {image: {type: string}, instances: {type: integer}}},
			status: {type: object, properties: {instances: {type: integer}}}}}},
		subresources: {scale: {specReplicasPath: .spec.instances, statusReplicasPath: .status.instances}}}`))
	c.install(crd)
	for _, s := range strategies {
		a, widget, name := c.applier(s.options(reconcile.Options{})), c.widget(group+"/v1"), freshName()
		a.around = outage{"customresourcedefinitions", errNoPermission}.around
		a.createsSoon(s.mark(c.withSpec(widget, name, `{image: a, instances: 7}`)))
		a.must(reconcile.Updated, s.mark(c.withSpec(widget, name, `{image: b, instances: 7}`)))

		dropped := s.mark(c.withSpec(widget, name, `{image: c}`))
		assert.False(t, reconcile.IsTerminal(a.refuses(dropped, words("`spec.instances`", "allow get on customresourcedefinitions"))))
		c.wants(dropped, `spec: {image: b, instances: 7}`)
		a.must(reconcile.Updated, dropped, reconcile.WithIgnore("spec.instances"))
		c.wants(dropped, `spec: {image: c, instances: 7}`)
	}
}

func TestACRDThatGainsOrMovesItsScaleSubresource(t *testing.T) {
	c := onReal(t)
	widget := c.installKind(poolSchema, "v1")
	var later []func()
	for _, s := range strategies {
		for _, a := range []*applier{c.applier(s.options(reconcile.Options{})), c.withMapper(s.options(reconcile.Options{}))} {
			name := freshName()
			a.createsSoon(s.mark(c.withSpec(widget, name, `{port: 80, replicas: 7, instances: 7}`)))
			a.must(reconcile.Updated, s.mark(c.withSpec(widget, name, `{replicas: 7, instances: 7}`)))
			specs := []string{`{image: a, instances: 7}`, `{image: b, replicas: 7}`}
			later = append(later, func() {
				desired := s.mark(c.withSpec(widget, name, specs[0]))
				specs = specs[1:]
				a.must(reconcile.Updated, desired)
				c.wants(desired, `spec: {replicas: 7, instances: 7}`)
			})
		}
	}
	for _, path := range []string{".spec.replicas", ".spec.instances"} {
		c.addScale(widget, path)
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
func (c *cluster) addsTheirItem(ours *unstructured.Unstructured) {
	bare := c.withSpec(c.widget(ours.GetAPIVersion()), ours.GetName(), `{items: [{name: theirs}]}`)
	require.EventuallyWithT(c.t, func(collect *assert.CollectT) {
		_, err := c.endpoint(bare).Apply(c.t.Context(), bare.GetName(), bare, metav1.ApplyOptions{FieldManager: "on-call"})
		require.NoError(collect, err)
	}, patience, tick)
}

func (c *cluster) cachedOpenAPI() reconcile.Options {
	return reconcile.Options{DisableSSA: true, OpenAPI: memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(c.cfg)).OpenAPIV3()}
}

// awaitSchema waits until the server publishes a kind's schema.
func (c *cluster) awaitSchema(widget *unstructured.Unstructured) {
	schemas := internalcluster.SchemasFromREST(discovery.NewDiscoveryClientForConfigOrDie(c.cfg).RESTClient())
	require.Eventually(c.t, func() bool {
		published, err := schemas.Refresh(c.t.Context(), widget.GroupVersionKind())
		return err == nil && published.Type != nil
	}, patience, tick)
}

func TestAListThatGainsKeysKeepsOthersItems(t *testing.T) {
	c := onReal(t)
	for before, first := range map[string]string{"items: " + atomicList: ourItem, "other: {type: string}": `{other: a}`} {
		widget := c.installKind(specWith(before), "v1")
		c.awaitSchema(widget)
		appliers := map[string]*applier{
			"merge": c.applier(reconcile.Options{DisableSSA: true}), "ssa": c.applier(reconcile.Options{}),
			"never-refreshed": c.applier(c.cachedOpenAPI()), "no-longer-allowed": c.applier(reconcile.Options{DisableSSA: true}),
		}
		for name, a := range appliers {
			a.must(reconcile.Created, c.withSpec(widget, name, first))
		}
		appliers["no-longer-allowed"].around = outage{"/openapi", errNoPermission}.around

		c.patch(definitionOf(widget), "admin", `[{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/items, value: `+keyedList+`}]`)
		for name, a := range appliers {
			desired := c.withSpec(widget, name, ourOtherItem)
			c.addsTheirItem(desired)
			a.must(reconcile.Updated, desired)
			assert.ElementsMatch(t, []any{object{"name": "ours", "size": int64(2)}, object{"name": "theirs"}},
				pathOf("spec.items[*]").Get(c.get(desired).Object), "%s after %s", name, before)
		}
	}
}

func TestOthersItemsStayWhereOpenAPIIsRefused(t *testing.T) {
	c := onReal(t)
	widget := c.installKind(specWith("items: "+keyedList), "v1beta1")
	for _, answer := range []*apierrors.StatusError{errNoPermission, apierrors.NewNotFound(schema.GroupResource{}, "")} {
		cfg := rest.CopyConfig(c.cfg)
		cfg.Wrap(func(server http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) { return outage{"/openapi", answer}.around(r, server) })
		})
		for _, opts := range []reconcile.Options{{}, {OpenAPI: discovery.NewDiscoveryClientForConfigOrDie(cfg).OpenAPIV3()}} {
			opts.DisableSSA = true
			a, name := c.applier(opts), freshName()
			a.around = outage{"/openapi", answer}.around
			ours := c.withSpec(widget, name, ourItem)
			a.must(reconcile.Created, ours)
			c.addsTheirItem(ours)
			a.must(reconcile.Updated, c.withSpec(widget, name, ourOtherItem))
			c.wants(ours, `spec: {items: [{name: ours, size: 2}, {name: theirs}]}`)

			before := c.patch(ours, "on-call", `metadata: {managedFields: [{}]}`)
			require.Empty(t, before.GetManagedFields())
			assert.False(t, reconcile.IsTerminal(a.refuses(ours, words("`spec.items`", "/openapi"))))
			assert.Equal(t, before, c.get(ours))
		}
	}
}

func TestACRDThatComesBackWithAnotherScope(t *testing.T) {
	c := onReal(t)
	widget := c.widget(freshName() + ".example/v1")
	crd := definitionOf(widget)
	c.install(crd.Object)
	var applying, deleting []*applier
	for _, opts := range []reconcile.Options{{}, {DisableSSA: true}} {
		cached := opts
		cached.Cache = c.snapshot(widget).as(widget)
		applying = append(applying, c.applier(opts), c.applier(cached), c.withMapper(opts))
		deleting = append(deleting, c.applier(opts), c.applier(cached), c.withMapper(opts))
	}
	for i := range applying {
		applying[i].createsSoon(widget)
		deleting[i].createsSoon(widget)
	}
	for _, tc := range []struct{ scope, namespace string }{{"Cluster", ""}, {"Namespaced", c.ns}} {
		c.uninstall(crd)
		c.install(with(crd, tc.scope, "spec", "scope").Object)
		require.Eventually(t, func() bool {
			_, err := c.withMapper(reconcile.Options{}).Plan(t.Context(), widget)
			return err == nil
		}, patience, tick)
		stored := with(widget, tc.namespace, "metadata", "namespace")
		for i := range applying {
			assert.Equal(t, tc.namespace, applying[i].must(reconcile.Created, widget).Ref.Namespace)
			require.NotNil(t, c.get(stored))
			deleting[i].deletes(reconcile.Deleted, widget)
			require.Nil(t, c.get(stored))
		}
	}
}

func TestACachedOpenAPIClient(t *testing.T) {
	c := onReal(t)
	t.Run("lacks a later CRD", func(t *testing.T) {
		opts := c.cachedOpenAPI()
		_, err := opts.OpenAPI.Paths()
		require.NoError(t, err)
		a, widget := c.applier(opts), c.installKind(specWith("items: "+keyedList), "v1")
		ours := c.withSpec(widget, "one", ourItem)
		assert.Contains(t, fmt.Sprint(a.must(reconcile.Created, ours).Warnings), "uncached")
		c.addsTheirItem(ours)
		a.must(reconcile.Updated, c.withSpec(widget, "one", ourOtherItem))
		c.wants(ours, `spec: {items: [{name: ours, size: 2}, {name: theirs}]}`)
	})
	answering := func(answer roundTripper) *applier {
		other := *c
		other.cfg = rest.CopyConfig(c.cfg)
		other.cfg.Wrap(func(http.RoundTripper) http.RoundTripper { return answer })
		return c.applier(other.cachedOpenAPI())
	}
	t.Run("keeps an error", func(t *testing.T) {
		a := answering(func(*http.Request) (*http.Response, error) { return nil, assert.AnError })
		assert.False(t, reconcile.IsTerminal(a.refuses(c.manifest("Scaler", `{}`), words("uncached"))))
		assert.Empty(t, a.writes())
	})
	t.Run("hangs", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		a := answering(func(*http.Request) (*http.Response, error) {
			cancel()
			<-t.Context().Done()
			return nil, assert.AnError
		})
		_, err := a.Apply(ctx, c.manifest("Scaler", `{}`))
		require.ErrorIs(t, err, context.Canceled)
	})
}
