package fields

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
	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

func TestApplyStatusWritesTheStatusAndNothingElse(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		a := c.Applier(opts)
		edited := e2e.Annotated(e2e.With(c.WithStatus(live, `{phase: Up, address: a}`), int64(9), "spec", "size"), "replace-when", "not CEL (")
		passed := edited.DeepCopy()
		result := a.Reports(reconcile.Updated, passed)
		assert.Equal(t, edited, passed)
		assert.Len(t, result.Changes, 2)
		c.Wants(live, `{metadata: {annotations: null, generation: 1}, spec: {size: 1}, status: {phase: Up, address: a}}`)

		a.Reports(reconcile.Updated, c.WithStatus(c.Get(live), `{phase: Up}`))
		c.Wants(live, `status: {phase: Up, address: null}`)
		a.Requests()
		c.Applier(opts).Reports(reconcile.Unchanged, c.Get(live))
		a.Reports(reconcile.Unchanged, c.Get(live))
		assert.Empty(t, a.Writes())
	})
}

func TestApplyStatusKeepsTheTimeOfAConditionThatHasNotChanged(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		stamped := func(status, reason, year string) *unstructured.Unstructured {
			return c.WithStatus(c.Get(live), fmt.Sprintf(`conditions: [{type: Ready, status: %q, reason: %s, lastTransitionTime: "%s-01-01T00:00:00Z"}]`, status, reason, year))
		}
		a := c.Applier(opts)
		a.Reports(reconcile.Updated, stamped("False", "Starting", "2001"))
		a.Reports(reconcile.Unchanged, stamped("False", "Starting", "2002"))
		a.Reports(reconcile.Updated, stamped("False", "Waiting", "2003"))
		c.Wants(live, `status: {conditions: [{reason: Waiting, lastTransitionTime: "2001-01-01T00:00:00Z"}]}`)
		a.Reports(reconcile.Updated, stamped("True", "Up", "2004"))
		c.Wants(live, `status: {conditions: [{lastTransitionTime: "2004-01-01T00:00:00Z"}]}`)
	})
}

func TestApplyStatusBesideASecondWriter(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		const theirs = `{type: Audited, status: "False"}`
		c.Patch(live, "auditor", `status: {conditions: [`+theirs+`]}`, "status")
		a := c.Applier(opts)
		a.Reports(reconcile.Updated, c.WithStatus(c.Get(live), `conditions: [`+theirs+`, {type: Ready, status: "False"}]`))

		stale := c.WithStatus(c.Get(live), `conditions: [`+theirs+`, {type: Ready, status: "True"}]`)
		c.Patch(live, "auditor", `[{op: replace, path: /status/conditions/0/status, value: "True"}]`, "status")
		assert.Positive(t, a.Reports(reconcile.Skipped, stale).RequeueAfter)
		c.Wants(live, `status: {conditions: [{type: Audited, status: "True"}, {type: Ready, status: "False"}]}`)

		// Their condition was only carried along, so leaving it out does not remove it.
		a.Reports(reconcile.Updated, c.WithStatus(c.Get(live), `conditions: [{type: Ready, status: "True"}]`))
		c.Wants(live, `status: {conditions: [{type: Audited, status: "True"}, {type: Ready, status: "True"}]}`)
	})
}

func TestApplyStatusOnAStaleCache(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		cache := c.Snapshot(live)
		cache.Sync()
		opts.Cache = cache.As(live.NewEmptyInstance().(reconcile.Object))
		a := c.Applier(opts)
		a.Reports(reconcile.Updated, c.WithStatus(cache.Shown, `phase: One`))
		assert.Len(t, a.Requests(), 1)
		a.Reports(reconcile.Skipped, c.WithStatus(cache.Shown, `phase: Two`))
		cache.Sync()
		a.Reports(reconcile.Updated, c.WithStatus(cache.Shown, `phase: Two`))

		cache.Sync()
		a.Requests()
		a.Reports(reconcile.Unchanged, c.WithStatus(cache.Shown, `phase: Two`))
		restarted := c.Applier(opts)
		restarted.Reports(reconcile.Unchanged, c.WithStatus(cache.Shown, `phase: Two`))
		assert.Empty(t, append(a.Requests(), restarted.Requests()...))

		c.Patch(live, "auditor", `status: {address: theirs}`, "status")
		a.Reports(reconcile.Skipped, c.WithStatus(cache.Shown, `phase: Three`))
		c.Wants(live, `status: {phase: Two, address: theirs}`)

		built := c.WithStatus(e2e.With(cache.Shown, e2e.Object{"name": live.GetName(), "namespace": c.Namespace}, "metadata"), `phase: Four`)
		a.Reports(reconcile.Updated, built)
		c.Wants(live, `status: {phase: Four, address: theirs}`)
	})
}

func TestApplyStatusRepairsDriftThatTheCacheShows(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		cache := c.Snapshot(live)
		opts.Cache = cache.As(live.NewEmptyInstance().(reconcile.Object))
		a := c.Applier(opts)
		for _, phase := range []string{"Drifted", "Again"} {
			c.Patch(live, "vandal", `status: {phase: `+phase+`}`, "status")
			cache.Sync()
			result := a.Reports(reconcile.Updated, c.WithStatus(cache.Shown, `phase: Up`))
			assert.Equal(t, "vandal", result.Changes[0].Manager)
			c.Wants(live, `status: {phase: Up}`)
		}
	})
}

func TestNoConflictReachesTheCallerOfApplyStatus(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		a := c.Applier(opts)
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet {
				c.Patch(live, "auditor", `status: {address: `+e2e.FreshName()+`}`, "status")
			}
			return server.RoundTrip(r)
		}
		for _, version := range []string{live.GetResourceVersion(), ""} {
			desired := e2e.With(c.WithStatus(live, `phase: Up`), version, "metadata", "resourceVersion")
			assert.Positive(t, a.Reports(reconcile.Skipped, desired).RequeueAfter)
		}
		c.Wants(live, `status: {phase: null}`)
	})
}

func TestApplyStatusObeysPoliciesAndAdopts(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		c.Patch(live, "earlier", `status: {phase: Old, address: old}`, "status")
		desired := c.WithStatus(c.Get(live), `phase: New`)

		opts.Conflicts.Default = reconcile.Fail
		var conflict *reconcile.ConflictError
		_, err := c.Applier(opts).ApplyStatus(t.Context(), desired)
		require.ErrorAs(t, err, &conflict)
		assert.Equal(t, []reconcile.Conflict{{Path: "status.phase", Manager: "earlier"}}, conflict.Conflicts)

		opts.Conflicts.Default = reconcile.Yield
		assert.Contains(t, fmt.Sprint(c.Applier(opts).Reports(reconcile.Unchanged, desired).Warnings), "earlier")

		c.Applier(opts).Reports(reconcile.Updated, desired, reconcile.WithDryRun(), reconcile.WithAdopt("earlier"))
		c.Wants(live, `status: {phase: Old, address: old}`)
		c.Applier(opts).Reports(reconcile.Updated, desired, reconcile.WithAdopt("earlier"))
		c.Wants(live, `status: {phase: New, address: null}`)
	})
}

func TestApplyStatusOfAnObjectThatIsGoneOrGoing(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		a := c.Applier(opts)
		c.Patch(live, "user", `metadata: {finalizers: [example.com/hold]}`)
		c.Delete(live)
		last := c.WithStatus(c.Get(live), `phase: Leaving`)
		a.Reports(reconcile.Updated, last)
		c.Wants(live, `status: {phase: Leaving}`)

		c.Patch(live, "user", `metadata: {finalizers: null}`)
		_, err := a.ApplyStatus(t.Context(), last)
		assert.True(t, apierrors.IsNotFound(err), err)
		assert.Nil(t, c.Get(live))

		c.Create(e2e.With(live, e2e.Object{"name": live.GetName(), "namespace": c.Namespace}, "metadata"), "user")
		_, err = a.ApplyStatus(t.Context(), last)
		assert.True(t, apierrors.IsNotFound(err), err)
		c.Wants(live, `status: null`)
	})
}

func TestApplyStatusWithoutASubresource(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		kind := c.ReportingKind(false)
		appliers := []*e2e.Applier{c.Applier(reconcile.Options{}), c.Applier(reconcile.Options{DisableSSA: true}), c.WithMapper(reconcile.Options{})}
		for _, a := range appliers {
			desired := e2e.With(kind, e2e.FreshName(), "metadata", "name")
			require.Eventually(t, func() bool { _, err := a.Apply(t.Context(), desired); return err == nil }, e2e.Patience, e2e.Tick)
			a.Reports(reconcile.Updated, c.WithStatus(c.Get(desired), `{phase: Up, address: a}`))
			// One manager writes both, and neither call may undo the other.
			a.Must(reconcile.Unchanged, desired)
			a.Must(reconcile.Updated, e2e.With(desired, int64(2), "spec", "size"))
			c.Wants(desired, `{spec: {size: 2}, status: {phase: Up, address: a}}`)
			a.Reports(reconcile.Updated, c.WithStatus(c.Get(desired), `{phase: Up}`))
			c.Wants(desired, `{spec: {size: 2}, status: {phase: Up, address: null}}`)
			a.Reports(reconcile.Unchanged, c.Get(desired))
		}
	})
}

func TestApplyStatusNoticesANewSubresource(t *testing.T) {
	c := e2e.OnReal(t)
	live := c.Create(c.ReportingKind(false), "user")
	a := c.Applier(reconcile.Options{})
	a.Reports(reconcile.Updated, c.WithStatus(live, `phase: One`))

	crd := &unstructured.Unstructured{Object: e2e.CustomKind(live.GroupVersionKind().Group)}
	c.Patch(crd, "admin", `[{op: add, path: /spec/versions/0/subresources, value: {status: {}}}]`)
	require.Eventually(t, func() bool {
		_, err := c.Endpoint(live).Get(t.Context(), live.GetName(), metav1.GetOptions{}, "status")
		resource, _ := c.Resources.Refresh(t.Context(), live.GroupVersionKind())
		return err == nil && resource.Status == internalcluster.Present
	}, e2e.Patience, e2e.Tick)
	a.Reports(reconcile.Updated, c.WithStatus(c.Get(live), `phase: Two`))
	c.Wants(live, `status: {phase: Two}`)
}

func TestApplyStatusOfAStruct(t *testing.T) {
	test := func(t *testing.T, c *e2e.Cluster) {
		live := c.Create(c.Manifest("Deployment", `{}`), "user")
		var web appsv1.Deployment
		read := func() {
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(c.Get(live).Object, &web))
		}
		a := c.Applier(reconcile.Options{})
		for _, replicas := range []int32{2, 0} {
			read()
			web.Status = appsv1.DeploymentStatus{Replicas: replicas, Conditions: []appsv1.DeploymentCondition{
				{Type: "Available", Status: "False", LastTransitionTime: metav1.NewTime(time.Now())},
			}}
			a.Reports(reconcile.Updated, &web)
			read()
			assert.Equal(t, replicas, web.Status.Replicas)
			c.Applier(reconcile.Options{}).Reports(reconcile.Unchanged, &web)
		}
	}
	e2e.OnBoth(t, test)
	t.Run("without server-side apply", func(t *testing.T) { test(t, e2e.OnRealWithoutSSA(t)) })
}

func TestApplyStatusOfAKindThatHasNone(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		settings := c.Create(c.Manifest("ConfigMap", `{}`), "user")
		widget := c.Create(c.InstallKind(`{type: object, properties: {size: {type: integer}}}`, "v1"), "user")
		a := c.Applier(reconcile.Options{})
		for obj, isTerminal := range map[reconcile.Object]bool{
			&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: settings.GetName(), Namespace: c.Namespace}}: true,
			c.WithStatus(settings, `phase: Up`): true,
			c.WithStatus(widget, `phase: Up`):   false,
		} {
			_, err := a.ApplyStatus(t.Context(), obj)
			require.ErrorContains(t, err, "has no status")
			require.ErrorContains(t, err, obj.GetName())
			assert.Equal(t, isTerminal, reconcile.IsTerminal(err))
		}
		assert.Empty(t, a.Writes())
	})
}

func TestTheAdoptionOfAStatusOutlastsTheCall(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		live = c.Patch(live, "old", `status: {phase: Up, address: a}`, "status")
		a, adopt := c.Applier(opts), reconcile.WithAdopt("old")
		a.Reports(reconcile.Updated, live, adopt, reconcile.WithDryRun())
		require.Equal(t, live, c.Get(live))

		a.Reports(reconcile.Updated, live, adopt)
		c.Applier(opts).Reports(reconcile.Unchanged, c.Get(live), adopt)
		a.Reports(reconcile.Updated, c.WithStatus(live, `{phase: Up}`))
		c.Wants(live, `{spec: {size: 1}, status: {phase: Up, address: null}}`)
	})
}

func TestAStatusIsWrittenThoughItsAdoptionIsForbidden(t *testing.T) {
	e2e.ForEachStatusWriter(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options, live *unstructured.Unstructured) {
		live = c.Patch(live, "old", `status: {phase: Up, address: a}`, "status")
		a := c.Applier(opts)
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/status") {
				return e2e.Refusal(r, apierrors.NewForbidden(schema.GroupResource{Resource: "widgets"}, live.GetName(), assert.AnError)), nil
			}
			return server.RoundTrip(r)
		}
		result := a.Reports(reconcile.Updated, c.WithStatus(live, `phase: Down`), reconcile.WithAdopt("old"))
		assert.Contains(t, fmt.Sprint(result.Warnings), "allow patch on the object itself")
		c.Wants(live, `status: {phase: Down, address: null}`)
	})
}

func TestApplyStatusRepairsTheEntriesOfARemovedVersion(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		group := e2e.FreshName() + ".example"
		crd := &unstructured.Unstructured{Object: e2e.CustomKind(group, "v1", "v1beta1")}
		for _, version := range jsonval.Get(crd.Object, "spec", "versions").([]any) {
			version.(e2e.Object)["subresources"] = e2e.Object{"status": e2e.Object{}}
		}
		c.Install(crd.Object)
		widget := c.Widget(group + "/v1")
		c.Create(e2e.With(c.Widget(group+"/v1beta1"), e2e.Object{"a": "1"}, "spec"), "user")
		c.Patch(crd, "admin", `[{op: remove, path: /spec/versions/1}]`)
		require.Eventually(t, func() bool {
			_, err := c.Endpoint(widget).Apply(t.Context(), "one", widget, metav1.ApplyOptions{FieldManager: "probe", DryRun: []string{metav1.DryRunAll}})
			return apierrors.IsInternalError(err)
		}, e2e.Patience, e2e.Tick, "the server refuses every apply")

		before, status := c.Get(widget), c.PartOf(widget, `status: {phase: Up}`)
		c.Applier(opts).Reports(reconcile.Updated, status, reconcile.WithDryRun())
		require.Equal(t, before, c.Get(widget))
		c.Applier(opts).Reports(reconcile.Updated, status)
		c.Wants(widget, `status: {phase: Up}`)
		var entries []string
		for _, entry := range c.Get(widget).GetManagedFields() {
			entries = append(entries, entry.Manager+" "+entry.APIVersion)
		}
		assert.ElementsMatch(t, []string{"user " + group + "/v1", e2e.Manager + " " + group + "/v1"}, entries)
	})
}
