package fields

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

func TestApplyFieldsSendsNoZeroValueOfAStruct(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		policy := c.Create(c.Manifest("NetworkPolicy", `spec: {podSelector: {matchLabels: {app: web}}}`), "user")
		named := metav1.ObjectMeta{Name: policy.GetName(), Namespace: c.Namespace, Labels: map[string]string{"audited": "yes"}}
		a := c.Applier(opts)
		a.SetsFields(reconcile.Updated, &networkingv1.NetworkPolicy{ObjectMeta: named})
		assert.Equal(t, policy.Object["spec"], c.Get(policy).Object["spec"])

		metadataOnly := &metav1.PartialObjectMetadata{ObjectMeta: named}
		metadataOnly.SetGroupVersionKind(policy.GroupVersionKind())
		a.SetsFields(reconcile.Unchanged, metadataOnly)

		web := c.Create(c.Manifest("Deployment", `spec: {replicas: 3}`), "user")
		a.SetsFields(reconcile.Updated, &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: web.GetName(), Namespace: c.Namespace}, Spec: appsv1.DeploymentSpec{Replicas: ptr.To[int32](0)},
		})
		assert.Equal(t, jsonval.With(web.Object, int64(0), "spec", "replicas")["spec"], c.Get(web).Object["spec"])
	})
}

func TestApplyFieldsPrunesOnlyItsOwnAndReleaseFieldsLeavesNoTrace(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a := c.Applier(opts)
		web := c.Manifest("Deployment", `metadata: {labels: {whole: "yes"}}`)
		before := a.Must(reconcile.Created, web).Object
		const sidecar = `spec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}`

		a.SetsFields(reconcile.Updated, c.PartOf(web, `{metadata: {labels: {a: "1", b: "2"}}, `+sidecar+`}`))
		a.SetsFields(reconcile.Updated, c.PartOf(web, `metadata: {labels: {billing: "x"}}`), reconcile.WithFieldManager("billing"))
		a.SetsFields(reconcile.Updated, c.PartOf(web, `{metadata: {labels: {a: "1"}}, `+sidecar+`}`))
		a.Must(reconcile.Unchanged, web)
		c.Wants(web, `metadata: {labels: {whole: "yes", a: "1", b: null, billing: x}}`)
		assert.Len(t, e2e.PathOf("spec.template.spec.containers[*]").Get(c.Get(web).Object), 2)

		a.Releases(reconcile.Updated, c.Get(web), reconcile.WithDryRun())
		c.Wants(web, `metadata: {labels: {a: "1"}}`)
		a.Releases(reconcile.Updated, c.Get(web))
		a.Releases(reconcile.Updated, web, reconcile.WithFieldManager("billing"))
		a.Releases(reconcile.Unchanged, web)
		after := c.Get(web)
		assert.Equal(t, before.Object["spec"], after.Object["spec"])
		assert.Equal(t, before.GetLabels(), after.GetLabels())
		assert.Equal(t, before.GetAnnotations(), after.GetAnnotations())
		assert.NotContains(t, fmt.Sprint(after.GetManagedFields()), "-fields")

		// The same fields again, which an Applier that remembered them would take for unchanged.
		a.SetsFields(reconcile.Updated, c.PartOf(web, `{metadata: {labels: {a: "1"}}, `+sidecar+`}`))
	})
}

func TestApplyFieldsNeverCreatesOrReplaces(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a := c.Applier(opts)
		settings := c.Manifest("ConfigMap", `data: {theirs: "1"}`)
		partial := c.PartOf(settings, `data: {ours: "1"}`)
		_, err := a.ApplyFields(t.Context(), partial)
		assert.True(t, apierrors.IsNotFound(err), err)
		a.Releases(reconcile.Unchanged, partial)

		c.Create(settings, "user")
		_, err = a.ApplyFields(t.Context(), e2e.With(partial, "another", "metadata", "uid"))
		assert.True(t, apierrors.IsNotFound(err), err)
		for _, directive := range []string{"replace", "replace-when", "recreate"} {
			_, err = a.ApplyFields(t.Context(), e2e.Annotated(partial, directive, "true"))
			require.ErrorContains(t, err, "eno.azure.io/"+directive)
			assert.True(t, reconcile.IsTerminal(err))
		}
		assert.Empty(t, a.Writes())

		a.SetsFields(reconcile.Updated, partial, reconcile.WithParent(e2e.Annotated(settings, "replace", "true")))
		c.Wants(settings, `data: {theirs: "1", ours: "1"}`)
	})
}

func TestAFinalizerByApplyFields(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		a := c.Applier(opts)
		live := c.Create(c.Manifest("Scaler", `metadata: {finalizers: [example.com/theirs]}`), "user")
		a.SetsFields(reconcile.Updated, c.PartOf(live, `metadata: {finalizers: [example.com/ours]}`))
		a.SetsFields(reconcile.Updated, c.PartOf(live, `metadata: {finalizers: [example.com/last]}`), reconcile.WithFieldManager("last"))
		c.Delete(live)
		a.Releases(reconcile.Updated, live)
		c.Wants(live, `metadata: {finalizers: [example.com/theirs, example.com/last]}`)
		c.Patch(live, "user", `[{op: remove, path: /metadata/finalizers/0}]`)
		a.Releases(reconcile.Updated, live, reconcile.WithFieldManager("last"))
		assert.Nil(t, c.Get(live))
	})
}

func TestFieldsCostNoRequestAtRest(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		web := c.Create(c.Manifest("Deployment", `{}`), "user")
		partial := c.PartOf(web, `metadata: {labels: {a: "1"}}`)
		cache := c.Snapshot(web)
		cache.Sync()
		opts.Cache = cache.As(&appsv1.Deployment{})
		a := c.Applier(opts)
		a.SetsFields(reconcile.Updated, partial)
		assert.Len(t, a.Requests(), 1)

		c.Patch(web, "user", `spec: {replicas: 5}`)
		cache.Sync()
		for _, a := range []*e2e.Applier{a, c.Applier(opts)} {
			a.SetsFields(reconcile.Unchanged, partial)
			assert.Empty(t, a.Requests())
		}
		a.Releases(reconcile.Updated, partial)
		cache.Sync()
		a.Requests()
		restarted := c.Applier(opts)
		restarted.Releases(reconcile.Unchanged, partial)
		assert.Equal(t, e2e.Words("GET"), restarted.Requests(), "the server must have confirmed a release once")
		for _, a := range []*e2e.Applier{a, restarted} {
			a.Releases(reconcile.Unchanged, partial)
			assert.Empty(t, a.Requests())
		}
	})
}

func TestApplyFieldsObeysPoliciesAndMasksSecrets(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		secret := c.Create(c.Manifest("Secret", `stringData: {theirs: their-password, shared: old-password}`), "user")
		partial := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secret.GetName(), Namespace: c.Namespace}, StringData: map[string]string{"shared": "new-password"}}
		for _, policy := range []reconcile.OnConflict{reconcile.Fail, reconcile.Yield, reconcile.Force} {
			opts.Conflicts.Default = policy
			result, err := c.Applier(opts).ApplyFields(t.Context(), partial)
			assert.Equal(t, policy == reconcile.Fail, err != nil, err)
			assert.Equal(t, policy == reconcile.Force, jsonval.String(c.Get(secret).Object, "data", "shared") == e2e.Encode("new-password"))
			for _, value := range []string{"their-password", "old-password", "new-password"} {
				assert.NotContains(t, e2e.Exposed(t, result, err), value)
				assert.NotContains(t, e2e.Exposed(t, result, err), e2e.Encode(value))
			}
		}
		c.Wants(secret, `data: {theirs: `+e2e.Encode("their-password")+`}`)
	})
}

func TestFieldsOnAServerWithoutSSA(t *testing.T) {
	c := e2e.OnRealWithoutSSA(t)
	web := c.Create(c.Manifest("Deployment", `metadata: {labels: {theirs: "1"}}`), "user")
	a := c.Applier(reconcile.Options{})
	partial := c.PartOf(web, `{metadata: {labels: {a: "1"}}, spec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}}`)
	a.SetsFields(reconcile.Updated, partial)
	c.Applier(reconcile.Options{}).SetsFields(reconcile.Unchanged, partial)
	assert.Len(t, e2e.PathOf("spec.template.spec.containers[*]").Get(c.Get(web).Object), 2)
	c.Applier(reconcile.Options{}).Releases(reconcile.Updated, partial)
	after := c.Get(web)
	assert.Equal(t, web.Object["spec"], after.Object["spec"])
	assert.Equal(t, web.GetLabels(), after.GetLabels())
	assert.Empty(t, after.GetAnnotations())
}

// onRealWithAndWithoutSSA is for what rests on the real server's validation.
func onRealWithAndWithoutSSA(t *testing.T, test func(*testing.T, *e2e.Cluster, reconcile.Options)) {
	for _, s := range []e2e.Strategy{"ssa", "merge"} {
		t.Run(string(s), func(t *testing.T) { test(t, e2e.OnReal(t), s.Options(reconcile.Options{})) })
	}
}

func TestApplyFieldsIsRefusedRatherThanRemoveTheOwnersPorts(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		live := c.Create(c.Manifest("Service", `spec: {ports: [{name: http, port: 80}, {name: https, port: 443}]}`), "user")
		for _, port := range []string{`{port: 9090}`, `{name: http, port: 9090}`} {
			_, err := c.Applier(opts).ApplyFields(t.Context(), c.PartOf(live, `spec: {ports: [`+port+`]}`))
			assert.True(t, apierrors.IsInvalid(err), "%v", err)
			assert.Equal(t, live, c.Get(live))
		}
	})
}

func TestApplyAndApplyFieldsSettleOnTwoOrdersOfOneList(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		const env = `env: [{name: X, value: "1"}]`
		web := c.Manifest("Deployment", `pod: {containers: [{name: a, image: a}, {name: b, image: b}]}`)
		part := c.PartOf(web, `spec: {template: {spec: {containers: [{name: b, `+env+`}, {name: a, `+env+`}]}}}`)
		c.Applier(opts).Must(reconcile.Created, web)
		c.Applier(opts).SetsFields(reconcile.Updated, part)
		c.Applier(opts).Must(reconcile.Unchanged, web)
		c.Applier(opts).SetsFields(reconcile.Unchanged, part)
	})
}

func TestApplyFieldsAdoptsAnEarlierNameButNotWhatApplyWrote(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		old, adopt := reconcile.WithFieldManager("old"), reconcile.WithAdopt("old")
		written := func() *unstructured.Unstructured {
			settings := c.Manifest("ConfigMap", `data: {k: v}`)
			c.Applier(opts).Must(reconcile.Created, settings, old)
			c.Applier(opts).SetsFields(reconcile.Updated, c.PartOf(settings, `metadata: {labels: {a: "1", b: "2"}, finalizers: [example.com/ours]}`), old)
			return settings
		}
		settings := written()
		c.Applier(opts).SetsFields(reconcile.Updated, c.PartOf(settings, `metadata: {labels: {a: "1"}}`), adopt)
		c.Applier(opts).SetsFields(reconcile.Unchanged, c.PartOf(settings, `metadata: {labels: {a: "1"}}`), adopt)
		c.Wants(settings, `{metadata: {labels: {a: "1", b: null}, finalizers: null}, data: {k: v}}`)
		c.Applier(opts).Must(reconcile.Unchanged, settings, old)

		settings = written()
		c.Applier(opts).Releases(reconcile.Updated, settings, adopt)
		c.Wants(settings, `{metadata: {labels: null, finalizers: null}, data: {k: v}}`)
		c.Applier(opts).Must(reconcile.Unchanged, settings, old)
	})
}

func TestReleaseFieldsAdoptsAHandWrittenPatch(t *testing.T) {
	e2e.WithAndWithoutSSA(t, func(_ *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		settings, old := c.Manifest("ConfigMap", `data: {k: v}`), c.Applier(reconcile.Options{FieldManager: "old"})
		old.Must(reconcile.Created, settings)
		c.Patch(settings, "old", `metadata: {finalizers: [example.com/ours]}`)
		c.Applier(opts).Releases(reconcile.Updated, settings, reconcile.WithAdopt("old"))
		c.Wants(settings, `{metadata: {finalizers: null}, data: {k: v}}`)
		old.Must(reconcile.Updated, c.PartOf(settings, `{}`))
		c.Wants(settings, `data: null`)
	})
}

func TestReleaseFieldsLeavesOnlyWhatTheObjectNeeds(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		live := c.Create(c.Manifest("Deployment", `pod: {containers: [{name: app, image: theirs}]}`), "user")
		a := c.Applier(opts)
		a.SetsFields(reconcile.Updated, c.PartOf(live, `{metadata: {finalizers: [example.com/ours]}, spec: {template: {spec: {
			containers: [{name: app, image: ours, livenessProbe: {tcpSocket: {port: 80}}, volumeMounts: [{name: own, mountPath: /own}]}],
			volumes: [{name: own, emptyDir: {}}, {name: shared, emptyDir: {}}]}}}}`))
		c.Patch(live, "user", `[{op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: shared, mountPath: /shared}}]`)

		before := c.Get(live)
		a.Releases(reconcile.Updated, live, reconcile.WithDryRun())
		require.Equal(t, before, c.Get(live))

		result, err := a.ReleaseFields(t.Context(), live)
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(result.Warnings),
			"`spec.template.spec.containers[name=\"app\"].image`, `spec.template.spec.volumes[name=\"shared\"]`: released but not removed")
		c.Wants(live, `{metadata: {finalizers: null}, spec: {template: {spec: {
			containers: [{image: ours, livenessProbe: null, volumeMounts: [{name: shared}]}], volumes: [{name: shared}]}}}}`)
		assert.NotContains(t, fmt.Sprint(c.Get(live).Object["metadata"]), e2e.Manager+"-fields")
		c.Applier(opts).Releases(reconcile.Unchanged, live)
	})
}

func TestARequiredFieldDoesNotKeepOurFinalizer(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *e2e.Cluster, opts reconcile.Options) {
		live := c.Create(c.Manifest("Deployment", `pod: {containers: [{name: app, image: theirs}]}`), "user")
		a := c.Applier(opts)
		a.SetsFields(reconcile.Updated, c.PartOf(live,
			`{metadata: {finalizers: [example.com/ours]}, spec: {template: {spec: {containers: [{name: app, image: ours}]}}}}`))
		c.Delete(live)
		a.Releases(reconcile.Updated, live)
		assert.Nil(t, c.Get(live))
	})
}
