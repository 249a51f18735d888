package reconcile_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

func onRealWithoutSSA(t *testing.T) *cluster { return connect(t, testenv.WithoutSSA(t)) }

func TestTheFallback(t *testing.T) {
	story := func(t *testing.T, c *cluster) {
		a := c.applier(reconcile.Options{})
		web := c.manifest("Deployment", `container: {env: [{name: OLD, value: "1"}], livenessProbe: {httpGet: {port: 80}}}`)
		result := a.must(reconcile.Created, web)
		assert.EqualValues(t, "merge", result.Strategy)
		assert.Contains(t, result.Reason, "refused")
		assert.Equal(t, []string{"GET", "APPLY", "POST"}, a.requests())

		c.patch(web, "mesh", `[{op: add, path: /spec/template/spec/containers/-, value: {name: mesh, image: "mesh:1"}}]`)
		web = c.edit(web, `container: {image: "web:2"}`)
		a.must(reconcile.Updated, web)
		assert.Equal(t, []string{"GET", "PATCH"}, a.requests(), "the refusal is remembered")
		c.wants(web, `spec: {template: {spec: {containers: [{image: "web:2", env: null, livenessProbe: null}, {name: mesh}]}}}`)

		scaler := c.manifest("Scaler", `spec: {budget: 1, triggers: [{name: cpu}, {name: old}]}`)
		a.must(reconcile.Created, scaler)
		assert.Equal(t, []string{"GET", "APPLY", "POST"}, a.requests(), "each kind is tried once")
		c.patch(scaler, "on-call", `[{op: add, path: /spec/triggers/-, value: {name: theirs}}]`)
		assert.Empty(t, a.must(reconcile.Updated, c.edit(scaler, `spec: {triggers: [{name: cpu}]}`)).Warnings)
		c.wants(scaler, `spec: {budget: null, triggers: [{name: cpu}, {name: theirs}]}`)

		restarted := c.applier(reconcile.Options{})
		restarted.must(reconcile.Unchanged, web)
		assert.Empty(t, restarted.writes())
		restarted.must(reconcile.Updated, annotated(web, "replace", "true"))
		c.wants(web, `spec: {template: {spec: {containers: [{name: web}]}}}`)
	}
	t.Run("real", func(t *testing.T) { story(t, onRealWithoutSSA(t)) })
	t.Run("fake", func(t *testing.T) { story(t, connect(t, fake.New(t, fake.Options{DisableSSA: true}).Config())) })
}

func TestAServerThatIgnoresTyposGetsNone(t *testing.T) {
	c := onRealWithoutSSA(t)
	for _, kind := range []string{"Deployment", "Scaler"} {
		desired := c.manifest(kind, `spec: {replcas: 1}`)
		_ = c.applier(reconcile.Options{}).refuses(desired, words("spec.replcas"))
		assert.Nil(t, c.get(desired))
	}
}

func TestSharingWithoutManagedFields(t *testing.T) {
	c := onRealWithoutSSA(t)
	policy := func(p reconcile.OnConflict) *applier {
		return c.applier(reconcile.Options{DisableSSA: true, Conflicts: reconcile.ConflictPolicy{Default: p}})
	}
	web := c.manifest("Deployment", `container: {resources: {requests: {memory: 1Gi}}}`)
	policy(reconcile.Force).must(reconcile.Created, web)
	c.patch(web, "vpa", `[{op: add, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "1"}, {op: add, path: /spec/minReadySeconds, value: 5}]`)
	web = c.edit(web, `spec: {minReadySeconds: 1}`)

	_ = policy(reconcile.Fail).refuses(web, words("minReadySeconds", `"unknown"`))
	result := policy(reconcile.Yield).must(reconcile.Updated, web)
	assert.Contains(t, fmt.Sprint(result.Warnings), "no managedFields")
	c.wants(web, `spec: {minReadySeconds: 5, template: {spec: {containers: [{resources: {requests: {cpu: "1", memory: null}}}]}}}`)
	policy(reconcile.Yield).must(reconcile.Unchanged, web)
}

func TestADroppedStructKeepsOthersFieldsWithoutManagedFields(t *testing.T) {
	c := onRealWithoutSSA(t)
	a := c.applier(reconcile.Options{DisableSSA: true})
	web := c.manifest("Deployment", `pod: {securityContext: {runAsUser: 1}, volumes: [{name: a, configMap: {name: a}}]}`)
	a.must(reconcile.Created, web)
	c.patch(web, "on-call", `spec: {template: {spec: {securityContext: {fsGroup: 2}}}}`)
	a.must(reconcile.Updated, c.edit(web, `pod: {volumes: [{name: a}]}`))
	c.wants(web, `spec: {template: {spec: {securityContext: {runAsUser: null, fsGroup: 2}, volumes: [{configMap: null}]}}}`)
}

func TestOnlyA415CausesTheFallback(t *testing.T) {
	c := onFake(t)
	for _, err := range []*apierrors.StatusError{
		apierrors.NewInternalError(errors.New("unwell")),
		apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")),
		apierrors.NewBadRequest("no"),
		apierrors.NewMethodNotSupported(schema.GroupResource{}, "patch"),
	} {
		a := c.applier(reconcile.Options{})
		a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodPatch {
				return refusal(r, err), nil
			}
			return server.RoundTrip(r)
		}
		assert.Equal(t, err.Status().Reason, apierrors.ReasonForError(a.refuses(c.manifest("ConfigMap", `{}`), nil)))
		assert.Equal(t, []string{"APPLY"}, a.writes())
	}
}

func TestDisableSSAForSomeKinds(t *testing.T) {
	c := onFake(t)
	a := c.applier(reconcile.Options{DisableSSAFor: []schema.GroupKind{{Kind: "Secret"}}})
	assert.EqualValues(t, "merge", a.must(reconcile.Created, c.manifest("Secret", `{}`)).Strategy)
	assert.EqualValues(t, "ssa", a.must(reconcile.Created, c.manifest("ConfigMap", `{}`)).Strategy)
}

func TestOnClientGosDynamicFake(t *testing.T) {
	c := onFake(t)
	c.client = dynamicfake.NewSimpleDynamicClient(scheme.Scheme)
	library, err := reconcile.New(c.client, testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), reconcile.Options{FieldManager: manager, DisableSSA: true})
	require.NoError(t, err)
	a := &applier{Applier: library, t: t}
	step := func(action reconcile.Action, text, directive string) {
		t.Helper()
		desired := annotated(c.named("settings", "ConfigMap", parse(t, text)), "replace", directive)
		before := c.get(desired)
		planned, err := a.Plan(t.Context(), desired)
		require.NoError(t, err)
		require.Equal(t, before, c.get(desired), "this fake would store a dry run")
		assert.Equal(t, action, planned.Action)
		assert.Equal(t, planned.Changes, a.must(action, desired).Changes)
	}
	settings := c.named("settings", "ConfigMap", nil)

	step(reconcile.Created, `data: {a: "1", b: "1"}`, "")
	step(reconcile.Unchanged, `data: {a: "1", b: "1"}`, "")
	c.patch(settings, "on-call", `data: {a: drifted, theirs: "1"}`)
	step(reconcile.Updated, `data: {a: "1"}`, "")
	c.wants(settings, `data: {a: "1", b: null, theirs: "1"}`)
	step(reconcile.Updated, `data: {a: "1"}`, "true")
	c.wants(settings, `data: {a: "1", theirs: null}`)
	result, err := a.Delete(t.Context(), settings)
	require.NoError(t, err)
	assert.Equal(t, reconcile.Deleted, result.Action)
	assert.Nil(t, c.get(settings))
}
