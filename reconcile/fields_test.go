package reconcile_test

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

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// withAndWithoutSSA runs a test on both servers under the two strategies that can write part of an object.
func withAndWithoutSSA(t *testing.T, test func(*testing.T, *cluster, reconcile.Options)) {
	for _, s := range []strategy{"ssa", "merge"} {
		t.Run(string(s), func(t *testing.T) {
			onBoth(t, func(t *testing.T, c *cluster) { test(t, c, s.options(reconcile.Options{})) })
		})
	}
}

// partOf lays YAML over nothing but an object's name.
func (c *cluster) partOf(u *unstructured.Unstructured, text string) *unstructured.Unstructured {
	named := object{"apiVersion": u.GetAPIVersion(), "kind": u.GetKind(), "metadata": object{"name": u.GetName(), "namespace": u.GetNamespace()}}
	return &unstructured.Unstructured{Object: overlay(named, parse(c.t, text))}
}

func (a *applier) setsFields(action reconcile.Action, partial reconcile.Object, opts ...reconcile.Option) reconcile.Result {
	a.t.Helper()
	result, err := a.ApplyFields(a.t.Context(), partial, opts...)
	require.NoError(a.t, err)
	require.Equal(a.t, action, result.Action, "%+v", result.Changes)
	return result
}

func (a *applier) releases(action reconcile.Action, obj reconcile.Object, opts ...reconcile.Option) {
	a.t.Helper()
	result, err := a.ReleaseFields(a.t.Context(), obj, opts...)
	require.NoError(a.t, err)
	require.Equal(a.t, action, result.Action, "%+v", result.Changes)
}

func TestApplyFieldsSendsNoZeroValueOfAStruct(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		policy := c.create(c.manifest("NetworkPolicy", `spec: {podSelector: {matchLabels: {app: web}}}`), "user")
		named := metav1.ObjectMeta{Name: policy.GetName(), Namespace: c.ns, Labels: map[string]string{"audited": "yes"}}
		a := c.applier(opts)
		a.setsFields(reconcile.Updated, &networkingv1.NetworkPolicy{ObjectMeta: named})
		assert.Equal(t, policy.Object["spec"], c.get(policy).Object["spec"])

		metadataOnly := &metav1.PartialObjectMetadata{ObjectMeta: named}
		metadataOnly.SetGroupVersionKind(policy.GroupVersionKind())
		a.setsFields(reconcile.Unchanged, metadataOnly)

		web := c.create(c.manifest("Deployment", `spec: {replicas: 3}`), "user")
		a.setsFields(reconcile.Updated, &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: web.GetName(), Namespace: c.ns}, Spec: appsv1.DeploymentSpec{Replicas: ptr.To[int32](0)},
		})
		assert.Equal(t, jsonval.With(web.Object, int64(0), "spec", "replicas")["spec"], c.get(web).Object["spec"])
	})
}

func TestApplyFieldsPrunesOnlyItsOwnAndReleaseFieldsLeavesNoTrace(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		a := c.applier(opts)
		web := c.manifest("Deployment", `metadata: {labels: {whole: "yes"}}`)
		before := a.must(reconcile.Created, web).Object
		const sidecar = `spec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}`

		a.setsFields(reconcile.Updated, c.partOf(web, `{metadata: {labels: {a: "1", b: "2"}}, `+sidecar+`}`))
		a.setsFields(reconcile.Updated, c.partOf(web, `metadata: {labels: {billing: "x"}}`), reconcile.WithFieldManager("billing"))
		a.setsFields(reconcile.Updated, c.partOf(web, `{metadata: {labels: {a: "1"}}, `+sidecar+`}`))
		a.must(reconcile.Unchanged, web)
		c.wants(web, `metadata: {labels: {whole: "yes", a: "1", b: null, billing: x}}`)
		assert.Len(t, pathOf("spec.template.spec.containers[*]").Get(c.get(web).Object), 2)

		a.releases(reconcile.Updated, c.get(web), reconcile.WithDryRun())
		c.wants(web, `metadata: {labels: {a: "1"}}`)
		a.releases(reconcile.Updated, c.get(web))
		a.releases(reconcile.Updated, web, reconcile.WithFieldManager("billing"))
		a.releases(reconcile.Unchanged, web)
		after := c.get(web)
		assert.Equal(t, before.Object["spec"], after.Object["spec"])
		assert.Equal(t, before.GetLabels(), after.GetLabels())
		assert.Equal(t, before.GetAnnotations(), after.GetAnnotations())
		assert.NotContains(t, fmt.Sprint(after.GetManagedFields()), "-fields")

		// The same fields again, which an Applier that remembered them would take for unchanged.
		a.setsFields(reconcile.Updated, c.partOf(web, `{metadata: {labels: {a: "1"}}, `+sidecar+`}`))
	})
}

func TestApplyFieldsNeverCreatesOrReplaces(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		a := c.applier(opts)
		settings := c.manifest("ConfigMap", `data: {theirs: "1"}`)
		partial := c.partOf(settings, `data: {ours: "1"}`)
		_, err := a.ApplyFields(t.Context(), partial)
		assert.True(t, apierrors.IsNotFound(err), err)
		a.releases(reconcile.Unchanged, partial)

		c.create(settings, "user")
		_, err = a.ApplyFields(t.Context(), with(partial, "another", "metadata", "uid"))
		assert.True(t, apierrors.IsNotFound(err), err)
		for _, directive := range []string{"replace", "replace-when", "recreate"} {
			_, err = a.ApplyFields(t.Context(), annotated(partial, directive, "true"))
			require.ErrorContains(t, err, "eno.azure.io/"+directive)
			assert.True(t, reconcile.IsTerminal(err))
		}
		assert.Empty(t, a.writes())

		a.setsFields(reconcile.Updated, partial, reconcile.WithParent(annotated(settings, "replace", "true")))
		c.wants(settings, `data: {theirs: "1", ours: "1"}`)
	})
}

func TestAFinalizerByApplyFields(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		a := c.applier(opts)
		live := c.create(c.manifest("Scaler", `metadata: {finalizers: [example.com/theirs]}`), "user")
		a.setsFields(reconcile.Updated, c.partOf(live, `metadata: {finalizers: [example.com/ours]}`))
		a.setsFields(reconcile.Updated, c.partOf(live, `metadata: {finalizers: [example.com/last]}`), reconcile.WithFieldManager("last"))
		c.delete(live)
		a.releases(reconcile.Updated, live)
		c.wants(live, `metadata: {finalizers: [example.com/theirs, example.com/last]}`)
		c.patch(live, "user", `[{op: remove, path: /metadata/finalizers/0}]`)
		a.releases(reconcile.Updated, live, reconcile.WithFieldManager("last"))
		assert.Nil(t, c.get(live))
	})
}

func TestFieldsCostNoRequestAtRest(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		web := c.create(c.manifest("Deployment", `{}`), "user")
		partial := c.partOf(web, `metadata: {labels: {a: "1"}}`)
		cache := c.snapshot(web)
		cache.sync()
		opts.Cache = cache.as(&appsv1.Deployment{})
		a := c.applier(opts)
		a.setsFields(reconcile.Updated, partial)
		assert.Len(t, a.requests(), 1)

		c.patch(web, "user", `spec: {replicas: 5}`)
		cache.sync()
		for _, a := range []*applier{a, c.applier(opts)} {
			a.setsFields(reconcile.Unchanged, partial)
			assert.Empty(t, a.requests())
		}
		a.releases(reconcile.Updated, partial)
		cache.sync()
		a.requests()
		restarted := c.applier(opts)
		restarted.releases(reconcile.Unchanged, partial)
		assert.Equal(t, words("GET"), restarted.requests(), "the server must have confirmed a release once")
		for _, a := range []*applier{a, restarted} {
			a.releases(reconcile.Unchanged, partial)
			assert.Empty(t, a.requests())
		}
	})
}

func TestApplyFieldsObeysPoliciesAndMasksSecrets(t *testing.T) {
	withAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		secret := c.create(c.manifest("Secret", `stringData: {theirs: their-password, shared: old-password}`), "user")
		partial := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secret.GetName(), Namespace: c.ns}, StringData: map[string]string{"shared": "new-password"}}
		for _, policy := range []reconcile.OnConflict{reconcile.Fail, reconcile.Yield, reconcile.Force} {
			opts.Conflicts.Default = policy
			result, err := c.applier(opts).ApplyFields(t.Context(), partial)
			assert.Equal(t, policy == reconcile.Fail, err != nil, err)
			assert.Equal(t, policy == reconcile.Force, jsonval.String(c.get(secret).Object, "data", "shared") == encode("new-password"))
			for _, value := range []string{"their-password", "old-password", "new-password"} {
				assert.NotContains(t, exposed(t, result, err), value)
				assert.NotContains(t, exposed(t, result, err), encode(value))
			}
		}
		c.wants(secret, `data: {theirs: `+encode("their-password")+`}`)
	})
}

func TestFieldsOnAServerWithoutSSA(t *testing.T) {
	c := onRealWithoutSSA(t)
	web := c.create(c.manifest("Deployment", `metadata: {labels: {theirs: "1"}}`), "user")
	a := c.applier(reconcile.Options{})
	partial := c.partOf(web, `{metadata: {labels: {a: "1"}}, spec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}}`)
	a.setsFields(reconcile.Updated, partial)
	c.applier(reconcile.Options{}).setsFields(reconcile.Unchanged, partial)
	assert.Len(t, pathOf("spec.template.spec.containers[*]").Get(c.get(web).Object), 2)
	c.applier(reconcile.Options{}).releases(reconcile.Updated, partial)
	after := c.get(web)
	assert.Equal(t, web.Object["spec"], after.Object["spec"])
	assert.Equal(t, web.GetLabels(), after.GetLabels())
	assert.Empty(t, after.GetAnnotations())
}

// onRealWithAndWithoutSSA is for what rests on the real server's validation.
func onRealWithAndWithoutSSA(t *testing.T, test func(*testing.T, *cluster, reconcile.Options)) {
	for _, s := range []strategy{"ssa", "merge"} {
		t.Run(string(s), func(t *testing.T) { test(t, onReal(t), s.options(reconcile.Options{})) })
	}
}

func TestApplyFieldsIsRefusedRatherThanRemoveTheOwnersPorts(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		live := c.create(c.manifest("Service", `spec: {ports: [{name: http, port: 80}, {name: https, port: 443}]}`), "user")
		for _, port := range []string{`{port: 9090}`, `{name: http, port: 9090}`} {
			_, err := c.applier(opts).ApplyFields(t.Context(), c.partOf(live, `spec: {ports: [`+port+`]}`))
			assert.True(t, apierrors.IsInvalid(err), "%v", err)
			assert.Equal(t, live, c.get(live))
		}
	})
}

func TestApplyAndApplyFieldsSettleOnTwoOrdersOfOneList(t *testing.T) {
	withAndWithoutSSA(t, func(_ *testing.T, c *cluster, opts reconcile.Options) {
		const env = `env: [{name: X, value: "1"}]`
		web := c.manifest("Deployment", `pod: {containers: [{name: a, image: a}, {name: b, image: b}]}`)
		part := c.partOf(web, `spec: {template: {spec: {containers: [{name: b, `+env+`}, {name: a, `+env+`}]}}}`)
		c.applier(opts).must(reconcile.Created, web)
		c.applier(opts).setsFields(reconcile.Updated, part)
		c.applier(opts).must(reconcile.Unchanged, web)
		c.applier(opts).setsFields(reconcile.Unchanged, part)
	})
}

func TestApplyFieldsAdoptsAnEarlierNameButNotWhatApplyWrote(t *testing.T) {
	withAndWithoutSSA(t, func(_ *testing.T, c *cluster, opts reconcile.Options) {
		old, adopt := reconcile.WithFieldManager("old"), reconcile.WithAdopt("old")
		written := func() *unstructured.Unstructured {
			settings := c.manifest("ConfigMap", `data: {k: v}`)
			c.applier(opts).must(reconcile.Created, settings, old)
			c.applier(opts).setsFields(reconcile.Updated, c.partOf(settings, `metadata: {labels: {a: "1", b: "2"}, finalizers: [example.com/ours]}`), old)
			return settings
		}
		settings := written()
		c.applier(opts).setsFields(reconcile.Updated, c.partOf(settings, `metadata: {labels: {a: "1"}}`), adopt)
		c.applier(opts).setsFields(reconcile.Unchanged, c.partOf(settings, `metadata: {labels: {a: "1"}}`), adopt)
		c.wants(settings, `{metadata: {labels: {a: "1", b: null}, finalizers: null}, data: {k: v}}`)
		c.applier(opts).must(reconcile.Unchanged, settings, old)

		settings = written()
		c.applier(opts).releases(reconcile.Updated, settings, adopt)
		c.wants(settings, `{metadata: {labels: null, finalizers: null}, data: {k: v}}`)
		c.applier(opts).must(reconcile.Unchanged, settings, old)
	})
}

func TestReleaseFieldsAdoptsAHandWrittenPatch(t *testing.T) {
	withAndWithoutSSA(t, func(_ *testing.T, c *cluster, opts reconcile.Options) {
		settings, old := c.manifest("ConfigMap", `data: {k: v}`), c.applier(reconcile.Options{FieldManager: "old"})
		old.must(reconcile.Created, settings)
		c.patch(settings, "old", `metadata: {finalizers: [example.com/ours]}`)
		c.applier(opts).releases(reconcile.Updated, settings, reconcile.WithAdopt("old"))
		c.wants(settings, `{metadata: {finalizers: null}, data: {k: v}}`)
		old.must(reconcile.Updated, c.partOf(settings, `{}`))
		c.wants(settings, `data: null`)
	})
}

func TestReleaseFieldsLeavesOnlyWhatTheObjectNeeds(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		live := c.create(c.manifest("Deployment", `pod: {containers: [{name: app, image: theirs}]}`), "user")
		a := c.applier(opts)
		a.setsFields(reconcile.Updated, c.partOf(live, `{metadata: {finalizers: [example.com/ours]}, spec: {template: {spec: {
			containers: [{name: app, image: ours, livenessProbe: {tcpSocket: {port: 80}}, volumeMounts: [{name: own, mountPath: /own}]}],
			volumes: [{name: own, emptyDir: {}}, {name: shared, emptyDir: {}}]}}}}`))
		c.patch(live, "user", `[{op: add, path: /spec/template/spec/containers/0/volumeMounts/-, value: {name: shared, mountPath: /shared}}]`)

		before := c.get(live)
		a.releases(reconcile.Updated, live, reconcile.WithDryRun())
		require.Equal(t, before, c.get(live))

		result, err := a.ReleaseFields(t.Context(), live)
		require.NoError(t, err)
		assert.Contains(t, fmt.Sprint(result.Warnings),
			"`spec.template.spec.containers[name=\"app\"].image`, `spec.template.spec.volumes[name=\"shared\"]`: released but not removed")
		c.wants(live, `{metadata: {finalizers: null}, spec: {template: {spec: {
			containers: [{image: ours, livenessProbe: null, volumeMounts: [{name: shared}]}], volumes: [{name: shared}]}}}}`)
		assert.NotContains(t, fmt.Sprint(c.get(live).Object["metadata"]), manager+"-fields")
		c.applier(opts).releases(reconcile.Unchanged, live)
	})
}

func TestARequiredFieldDoesNotKeepOurFinalizer(t *testing.T) {
	onRealWithAndWithoutSSA(t, func(t *testing.T, c *cluster, opts reconcile.Options) {
		live := c.create(c.manifest("Deployment", `pod: {containers: [{name: app, image: theirs}]}`), "user")
		a := c.applier(opts)
		a.setsFields(reconcile.Updated, c.partOf(live,
			`{metadata: {finalizers: [example.com/ours]}, spec: {template: {spec: {containers: [{name: app, image: ours}]}}}}`))
		c.delete(live)
		a.releases(reconcile.Updated, live)
		assert.Nil(t, c.get(live))
	})
}
