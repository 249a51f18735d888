package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	internalcluster "github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

const reportSchema = `
type: object
properties:
  spec: {type: object, properties: {size: {type: integer}}}
  status:
    type: object
    properties:
      phase: {type: string}
      address: {type: string}
      conditions:
        type: array
        x-kubernetes-list-type: map
        x-kubernetes-list-map-keys: [type]
        items:
          type: object
          required: [type]
          properties: {type: {type: string}, status: {type: string}, reason: {type: string}, lastTransitionTime: {type: string}}
`

// reportingKind installs a kind with conditions, and returns a blank object of it.
func (c *cluster) reportingKind(hasSubresource bool) *unstructured.Unstructured {
	group := freshName() + ".example"
	crd := customKind(group, "v1")
	version := jsonval.Get(crd, "spec", "versions").([]any)[0].(object)
	version["schema"] = object{"openAPIV3Schema": parse(c.t, reportSchema)}
	if hasSubresource {
		version["subresources"] = object{"status": object{}}
	}
	c.install(crd)
	return with(c.widget(group+"/v1"), int64(1), "spec", "size")
}

// forEachStatusWriter runs a test on both servers, with and without server-side apply. Each run gets
// a new object of a kind with a status subresource.
func forEachStatusWriter(t *testing.T, test func(*testing.T, *cluster, reconcile.Options, *unstructured.Unstructured)) {
	onBoth(t, func(t *testing.T, c *cluster) {
		kind := c.reportingKind(true)
		for _, s := range []strategy{"ssa", "merge"} {
			t.Run(string(s), func(t *testing.T) {
				own := *c
				own.t = t
				test(t, &own, s.options(reconcile.Options{}), own.create(with(kind, freshName(), "metadata", "name"), "user"))
			})
		}
	})
}

func (c *cluster) withStatus(u *unstructured.Unstructured, text string) *unstructured.Unstructured {
	return with(u, parse(c.t, text), "status")
}

func (a *applier) reports(action reconcile.Action, obj reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.t.Helper()
	result, err := a.ApplyStatus(a.t.Context(), obj, opts...)
	require.NoError(a.t, err)
	require.Equal(a.t, action, result.Action, "%s %+v", result.Reason, result.Changes)
	return result
}

func TestApplyStatusWritesTheStatusAndNothingElse(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		a := c.applier(opts)
		edited := annotated(with(c.withStatus(live, `{phase: Up, address: a}`), int64(9), "spec", "size"), "replace-when", "not CEL (")
		passed := edited.DeepCopy()
		result := a.reports(reconcile.Updated, passed)
		assert.Equal(t, edited, passed)
		assert.Len(t, result.Changes, 2)
		c.wants(live, `{metadata: {annotations: null, generation: 1}, spec: {size: 1}, status: {phase: Up, address: a}}`)

		a.reports(reconcile.Updated, c.withStatus(c.get(live), `{phase: Up}`))
		c.wants(live, `status: {phase: Up, address: null}`)
		a.requests()
		c.applier(opts).reports(reconcile.Unchanged, c.get(live))
		a.reports(reconcile.Unchanged, c.get(live))
		assert.Empty(t, a.writes())
	})
}

func TestApplyStatusKeepsTheTimeOfAConditionThatHasNotChanged(t *testing.T) {
	forEachStatusWriter(t, func(_ *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		stamped := func(status, reason, year string) *unstructured.Unstructured {
			return c.withStatus(c.get(live), fmt.Sprintf(`conditions: [{type: Ready, status: %q, reason: %s, lastTransitionTime: "%s-01-01T00:00:00Z"}]`, status, reason, year))
		}
		a := c.applier(opts)
		a.reports(reconcile.Updated, stamped("False", "Starting", "2001"))
		a.reports(reconcile.Unchanged, stamped("False", "Starting", "2002"))
		a.reports(reconcile.Updated, stamped("False", "Waiting", "2003"))
		c.wants(live, `status: {conditions: [{reason: Waiting, lastTransitionTime: "2001-01-01T00:00:00Z"}]}`)
		a.reports(reconcile.Updated, stamped("True", "Up", "2004"))
		c.wants(live, `status: {conditions: [{lastTransitionTime: "2004-01-01T00:00:00Z"}]}`)
	})
}

func TestApplyStatusBesideASecondWriter(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		const theirs = `{type: Audited, status: "False"}`
		c.patch(live, "auditor", `status: {conditions: [`+theirs+`]}`, "status")
		a := c.applier(opts)
		a.reports(reconcile.Updated, c.withStatus(c.get(live), `conditions: [`+theirs+`, {type: Ready, status: "False"}]`))

		stale := c.withStatus(c.get(live), `conditions: [`+theirs+`, {type: Ready, status: "True"}]`)
		c.patch(live, "auditor", `[{op: replace, path: /status/conditions/0/status, value: "True"}]`, "status")
		assert.Positive(t, a.reports(reconcile.Skipped, stale).RequeueAfter)
		c.wants(live, `status: {conditions: [{type: Audited, status: "True"}, {type: Ready, status: "False"}]}`)

		// Their condition was only carried along, so leaving it out does not remove it.
		a.reports(reconcile.Updated, c.withStatus(c.get(live), `conditions: [{type: Ready, status: "True"}]`))
		c.wants(live, `status: {conditions: [{type: Audited, status: "True"}, {type: Ready, status: "True"}]}`)
	})
}

func TestApplyStatusOnAStaleCache(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		cache := c.snapshot(live)
		cache.sync()
		opts.Cache = cache.as(live.NewEmptyInstance().(reconcile.Object))
		a := c.applier(opts)
		a.reports(reconcile.Updated, c.withStatus(cache.shown, `phase: One`))
		assert.Len(t, a.requests(), 1)
		a.reports(reconcile.Skipped, c.withStatus(cache.shown, `phase: Two`))
		cache.sync()
		a.reports(reconcile.Updated, c.withStatus(cache.shown, `phase: Two`))

		cache.sync()
		a.requests()
		a.reports(reconcile.Unchanged, c.withStatus(cache.shown, `phase: Two`))
		restarted := c.applier(opts)
		restarted.reports(reconcile.Unchanged, c.withStatus(cache.shown, `phase: Two`))
		assert.Empty(t, append(a.requests(), restarted.requests()...))

		c.patch(live, "auditor", `status: {address: theirs}`, "status")
		a.reports(reconcile.Skipped, c.withStatus(cache.shown, `phase: Three`))
		c.wants(live, `status: {phase: Two, address: theirs}`)

		built := c.withStatus(with(cache.shown, object{"name": live.GetName(), "namespace": c.ns}, "metadata"), `phase: Four`)
		a.reports(reconcile.Updated, built)
		c.wants(live, `status: {phase: Four, address: theirs}`)
	})
}

func TestApplyStatusRepairsDriftThatTheCacheShows(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		cache := c.snapshot(live)
		opts.Cache = cache.as(live.NewEmptyInstance().(reconcile.Object))
		a := c.applier(opts)
		for _, phase := range []string{"Drifted", "Again"} {
			c.patch(live, "vandal", `status: {phase: `+phase+`}`, "status")
			cache.sync()
			result := a.reports(reconcile.Updated, c.withStatus(cache.shown, `phase: Up`))
			assert.Equal(t, "vandal", result.Changes[0].Manager)
			c.wants(live, `status: {phase: Up}`)
		}
	})
}

func TestNoConflictReachesTheCallerOfApplyStatus(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		a := c.applier(opts)
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet {
				c.patch(live, "auditor", `status: {address: `+freshName()+`}`, "status")
			}
			return server.RoundTrip(r)
		}
		for _, version := range []string{live.GetResourceVersion(), ""} {
			desired := with(c.withStatus(live, `phase: Up`), version, "metadata", "resourceVersion")
			assert.Positive(t, a.reports(reconcile.Skipped, desired).RequeueAfter)
		}
		c.wants(live, `status: {phase: null}`)
	})
}

func TestApplyStatusObeysPoliciesAndAdopts(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		c.patch(live, "earlier", `status: {phase: Old, address: old}`, "status")
		desired := c.withStatus(c.get(live), `phase: New`)

		opts.Conflicts.Default = reconcile.Fail
		var conflict *reconcile.ConflictError
		_, err := c.applier(opts).ApplyStatus(t.Context(), desired)
		require.ErrorAs(t, err, &conflict)
		assert.Equal(t, []reconcile.Conflict{{Path: "status.phase", Manager: "earlier"}}, conflict.Conflicts)

		opts.Conflicts.Default = reconcile.Yield
		assert.Contains(t, fmt.Sprint(c.applier(opts).reports(reconcile.Unchanged, desired).Warnings), "earlier")

		c.applier(opts).reports(reconcile.Updated, desired, reconcile.WithDryRun(), reconcile.WithAdopt("earlier"))
		c.wants(live, `status: {phase: Old, address: old}`)
		c.applier(opts).reports(reconcile.Updated, desired, reconcile.WithAdopt("earlier"))
		c.wants(live, `status: {phase: New, address: null}`)
	})
}

func TestApplyStatusOfAnObjectThatIsGoneOrGoing(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		a := c.applier(opts)
		c.patch(live, "user", `metadata: {finalizers: [example.com/hold]}`)
		c.delete(live)
		last := c.withStatus(c.get(live), `phase: Leaving`)
		a.reports(reconcile.Updated, last)
		c.wants(live, `status: {phase: Leaving}`)

		c.patch(live, "user", `metadata: {finalizers: null}`)
		_, err := a.ApplyStatus(t.Context(), last)
		assert.True(t, apierrors.IsNotFound(err), err)
		assert.Nil(t, c.get(live))

		c.create(with(live, object{"name": live.GetName(), "namespace": c.ns}, "metadata"), "user")
		_, err = a.ApplyStatus(t.Context(), last)
		assert.True(t, apierrors.IsNotFound(err), err)
		c.wants(live, `status: null`)
	})
}

func TestApplyStatusWithoutASubresource(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		kind := c.reportingKind(false)
		appliers := []*applier{c.applier(reconcile.Options{}), c.applier(reconcile.Options{DisableSSA: true}), c.withMapper(reconcile.Options{})}
		for _, a := range appliers {
			desired := with(kind, freshName(), "metadata", "name")
			require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), desired); return err == nil }, patience, tick)
			a.reports(reconcile.Updated, c.withStatus(c.get(desired), `{phase: Up, address: a}`))
			// One manager writes both, and neither call may undo the other.
			a.must(reconcile.Unchanged, desired)
			a.must(reconcile.Updated, with(desired, int64(2), "spec", "size"))
			c.wants(desired, `{spec: {size: 2}, status: {phase: Up, address: a}}`)
			a.reports(reconcile.Updated, c.withStatus(c.get(desired), `{phase: Up}`))
			c.wants(desired, `{spec: {size: 2}, status: {phase: Up, address: null}}`)
			a.reports(reconcile.Unchanged, c.get(desired))
		}
	})
}

func TestApplyStatusNoticesANewSubresource(t *testing.T) {
	c := onReal(t)
	live := c.create(c.reportingKind(false), "user")
	a := c.applier(reconcile.Options{})
	a.reports(reconcile.Updated, c.withStatus(live, `phase: One`))

	crd := &unstructured.Unstructured{Object: customKind(live.GroupVersionKind().Group)}
	c.patch(crd, "admin", `[{op: add, path: /spec/versions/0/subresources, value: {status: {}}}]`)
	require.Eventually(t, func() bool {
		_, err := c.endpoint(live).Get(t.Context(), live.GetName(), metav1.GetOptions{}, "status")
		resource, _ := c.resources.Refresh(t.Context(), live.GroupVersionKind())
		return err == nil && resource.Status == internalcluster.Present
	}, patience, tick)
	a.reports(reconcile.Updated, c.withStatus(c.get(live), `phase: Two`))
	c.wants(live, `status: {phase: Two}`)
}

func TestApplyStatusOfAStruct(t *testing.T) {
	test := func(t *testing.T, c *cluster) {
		live := c.create(c.manifest("Deployment", `{}`), "user")
		var web appsv1.Deployment
		read := func() {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(c.get(live).Object, &web))
		}
		a := c.applier(reconcile.Options{})
		for _, replicas := range []int32{2, 0} {
			read()
			web.Status = appsv1.DeploymentStatus{Replicas: replicas, Conditions: []appsv1.DeploymentCondition{
				{Type: "Available", Status: "False", LastTransitionTime: metav1.NewTime(time.Now())},
			}}
			a.reports(reconcile.Updated, &web)
			read()
			assert.Equal(t, replicas, web.Status.Replicas)
			c.applier(reconcile.Options{}).reports(reconcile.Unchanged, &web)
		}
	}
	onBoth(t, test)
	t.Run("without server-side apply", func(t *testing.T) { test(t, onRealWithoutSSA(t)) })
}

func TestApplyStatusOfAKindThatHasNone(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		settings := c.create(c.manifest("ConfigMap", `{}`), "user")
		widget := c.create(c.installKind(`{type: object, properties: {size: {type: integer}}}`, "v1"), "user")
		a := c.applier(reconcile.Options{})
		for obj, isTerminal := range map[reconcile.Object]bool{
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: settings.GetName(), Namespace: c.ns}}: true,
			c.withStatus(settings, `phase: Up`): true,
			c.withStatus(widget, `phase: Up`):   false,
		} {
			_, err := a.ApplyStatus(t.Context(), obj)
			require.ErrorContains(t, err, "has no status")
			require.ErrorContains(t, err, obj.GetName())
			assert.Equal(t, isTerminal, reconcile.IsTerminal(err))
		}
		assert.Empty(t, a.writes())
	})
}

func TestTheAdoptionOfAStatusOutlastsTheCall(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		live = c.patch(live, "old", `status: {phase: Up, address: a}`, "status")
		a, adopt := c.applier(opts), reconcile.WithAdopt("old")
		a.reports(reconcile.Updated, live, adopt, reconcile.WithDryRun())
		require.Equal(t, live, c.get(live))

		a.reports(reconcile.Updated, live, adopt)
		c.applier(opts).reports(reconcile.Unchanged, c.get(live), adopt)
		a.reports(reconcile.Updated, c.withStatus(live, `{phase: Up}`))
		c.wants(live, `{spec: {size: 1}, status: {phase: Up, address: null}}`)
	})
}

func TestAStatusIsWrittenThoughItsAdoptionIsForbidden(t *testing.T) {
	forEachStatusWriter(t, func(t *testing.T, c *cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		live = c.patch(live, "old", `status: {phase: Up, address: a}`, "status")
		a := c.applier(opts)
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/status") {
				return refusal(r, apierrors.NewForbidden(schema.GroupResource{Resource: "widgets"}, live.GetName(), assert.AnError)), nil
			}
			return server.RoundTrip(r)
		}
		result := a.reports(reconcile.Updated, c.withStatus(live, `phase: Down`), reconcile.WithAdopt("old"))
		assert.Contains(t, fmt.Sprint(result.Warnings), "allow patch on the object itself")
		c.wants(live, `status: {phase: Down, address: null}`)
	})
}

func TestApplyStatusRepairsTheEntriesOfARemovedVersion(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		group := freshName() + ".example"
		crd := &unstructured.Unstructured{Object: customKind(group, "v1", "v1beta1")}
		for _, version := range jsonval.Get(crd.Object, "spec", "versions").([]any) {
			version.(object)["subresources"] = object{"status": object{}}
		}
		c.install(crd.Object)
		widget := c.widget(group + "/v1")
		c.create(with(c.widget(group+"/v1beta1"), object{"a": "1"}, "spec"), "user")
		c.patch(crd, "admin", `[{op: remove, path: /spec/versions/1}]`)
		require.Eventually(t, func() bool {
			_, err := c.endpoint(widget).Apply(t.Context(), "one", widget, metav1.ApplyOptions{FieldManager: "probe", DryRun: []string{metav1.DryRunAll}})
			return apierrors.IsInternalError(err)
		}, patience, tick, "the server refuses every apply")

		before, status := c.get(widget), c.partOf(widget, `status: {phase: Up}`)
		c.applier(opts).reports(reconcile.Updated, status, reconcile.WithDryRun())
		require.Equal(t, before, c.get(widget))
		c.applier(opts).reports(reconcile.Updated, status)
		c.wants(widget, `status: {phase: Up}`)
		var entries []string
		for _, entry := range c.get(widget).GetManagedFields() {
			entries = append(entries, entry.Manager+" "+entry.APIVersion)
		}
		assert.ElementsMatch(t, []string{"user " + group + "/v1", manager + " " + group + "/v1"}, entries)
	})
}
