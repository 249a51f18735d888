package apply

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
	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestTheFallback(t *testing.T) {
	story := func(t *testing.T, c *e2e.Cluster) {
		a := c.Applier(reconcile.Options{})
		web := c.Manifest("Deployment", `container: {env: [{name: OLD, value: "1"}], livenessProbe: {httpGet: {port: 80}}}`)
		result := a.Must(reconcile.Created, web)
		assert.EqualValues(t, "merge", result.Strategy)
		assert.Contains(t, result.Reason, "refused")
		assert.Equal(t, []string{"GET", "APPLY", "POST"}, a.Requests())

		c.Patch(web, "mesh", `[{op: add, path: /spec/template/spec/containers/-, value: {name: mesh, image: "mesh:1"}}]`)
		web = c.Edit(web, `container: {image: "web:2"}`)
		a.Must(reconcile.Updated, web)
		assert.Equal(t, []string{"GET", "PATCH"}, a.Requests(), "the refusal is remembered")
		c.Wants(web, `spec: {template: {spec: {containers: [{image: "web:2", env: null, livenessProbe: null}, {name: mesh}]}}}`)

		scaler := c.Manifest("Scaler", `spec: {budget: 1, triggers: [{name: cpu}, {name: old}]}`)
		a.Must(reconcile.Created, scaler)
		assert.Equal(t, []string{"GET", "APPLY", "POST"}, a.Requests(), "each kind is tried once")
		c.Patch(scaler, "on-call", `[{op: add, path: /spec/triggers/-, value: {name: theirs}}]`)
		assert.Empty(t, a.Must(reconcile.Updated, c.Edit(scaler, `spec: {triggers: [{name: cpu}]}`)).Warnings)
		c.Wants(scaler, `spec: {budget: null, triggers: [{name: cpu}, {name: theirs}]}`)

		restarted := c.Applier(reconcile.Options{})
		restarted.Must(reconcile.Unchanged, web)
		assert.Empty(t, restarted.Writes())
		restarted.Must(reconcile.Updated, e2e.Annotated(web, "replace", "true"))
		c.Wants(web, `spec: {template: {spec: {containers: [{name: web}]}}}`)
	}
	t.Run("real", func(t *testing.T) { story(t, e2e.OnRealWithoutSSA(t)) })
	t.Run("fake", func(t *testing.T) { story(t, e2e.Connect(t, fake.New(t, fake.Options{DisableSSA: true}).Config())) })
}

func TestAServerThatIgnoresTyposGetsNone(t *testing.T) {
	c := e2e.OnRealWithoutSSA(t)
	for _, kind := range []string{"Deployment", "Scaler"} {
		desired := c.Manifest(kind, `spec: {replcas: 1}`)
		_ = c.Applier(reconcile.Options{}).Refuses(desired, e2e.Words("spec.replcas"))
		assert.Nil(t, c.Get(desired))
	}
}

func TestSharingWithoutManagedFields(t *testing.T) {
	c := e2e.OnRealWithoutSSA(t)
	policy := func(p reconcile.OnConflict) *e2e.Applier {
		return c.Applier(reconcile.Options{DisableSSA: true, Conflicts: reconcile.ConflictPolicy{Default: p}})
	}
	web := c.Manifest("Deployment", `container: {resources: {requests: {memory: 1Gi}}}`)
	policy(reconcile.Force).Must(reconcile.Created, web)
	c.Patch(web, "vpa", `[{op: add, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "1"}, {op: add, path: /spec/minReadySeconds, value: 5}]`)
	web = c.Edit(web, `spec: {minReadySeconds: 1}`)

	_ = policy(reconcile.Fail).Refuses(web, e2e.Words("minReadySeconds", `"unknown"`))
	result := policy(reconcile.Yield).Must(reconcile.Updated, web)
	assert.Contains(t, fmt.Sprint(result.Warnings), "no managedFields")
	c.Wants(web, `spec: {minReadySeconds: 5, template: {spec: {containers: [{resources: {requests: {cpu: "1", memory: null}}}]}}}`)
	policy(reconcile.Yield).Must(reconcile.Unchanged, web)
}

func TestADroppedStructKeepsOthersFieldsWithoutManagedFields(t *testing.T) {
	c := e2e.OnRealWithoutSSA(t)
	a := c.Applier(reconcile.Options{DisableSSA: true})
	web := c.Manifest("Deployment", `pod: {securityContext: {runAsUser: 1}, volumes: [{name: a, configMap: {name: a}}]}`)
	a.Must(reconcile.Created, web)
	c.Patch(web, "on-call", `spec: {template: {spec: {securityContext: {fsGroup: 2}}}}`)
	a.Must(reconcile.Updated, c.Edit(web, `pod: {volumes: [{name: a}]}`))
	c.Wants(web, `spec: {template: {spec: {securityContext: {runAsUser: null, fsGroup: 2}, volumes: [{configMap: null}]}}}`)
}

func TestOnlyA415CausesTheFallback(t *testing.T) {
	c := e2e.OnFake(t)
	for _, err := range []*apierrors.StatusError{
		apierrors.NewInternalError(errors.New("unwell")),
		apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")),
		apierrors.NewBadRequest("no"),
		apierrors.NewMethodNotSupported(schema.GroupResource{}, "patch"),
	} {
		a := c.Applier(reconcile.Options{})
		a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if r.Method == http.MethodPatch {
				return e2e.Refusal(r, err), nil
			}
			return server.RoundTrip(r)
		}
		assert.Equal(t, err.Status().Reason, apierrors.ReasonForError(a.Refuses(c.Manifest("ConfigMap", `{}`), nil)))
		assert.Equal(t, []string{"APPLY"}, a.Writes())
	}
}

func TestDisableSSAForSomeKinds(t *testing.T) {
	c := e2e.OnFake(t)
	a := c.Applier(reconcile.Options{DisableSSAFor: []schema.GroupKind{{Kind: "Secret"}}})
	assert.EqualValues(t, "merge", a.Must(reconcile.Created, c.Manifest("Secret", `{}`)).Strategy)
	assert.EqualValues(t, "ssa", a.Must(reconcile.Created, c.Manifest("ConfigMap", `{}`)).Strategy)
}

func TestOnClientGosDynamicFake(t *testing.T) {
	c := e2e.OnFake(t)
	c.Client = dynamicfake.NewSimpleDynamicClient(scheme.Scheme)
	library, err := reconcile.New(c.Client, testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), reconcile.Options{FieldManager: e2e.Manager, DisableSSA: true})
	require.NoError(t, err)
	a := &e2e.Applier{Applier: library, T: t}
	step := func(action reconcile.Action, text, directive string) {
		t.Helper()
		desired := e2e.Annotated(c.Named("settings", "ConfigMap", e2e.Parse(t, text)), "replace", directive)
		before := c.Get(desired)
		planned, err := a.Plan(t.Context(), desired)
		require.NoError(t, err)
		require.Equal(t, before, c.Get(desired), "this fake would store a dry run")
		assert.Equal(t, action, planned.Action)
		assert.Equal(t, planned.Changes, a.Must(action, desired).Changes)
	}
	settings := c.Named("settings", "ConfigMap", nil)

	step(reconcile.Created, `data: {a: "1", b: "1"}`, "")
	step(reconcile.Unchanged, `data: {a: "1", b: "1"}`, "")
	c.Patch(settings, "on-call", `data: {a: drifted, theirs: "1"}`)
	step(reconcile.Updated, `data: {a: "1"}`, "")
	c.Wants(settings, `data: {a: "1", b: null, theirs: "1"}`)
	step(reconcile.Updated, `data: {a: "1"}`, "true")
	c.Wants(settings, `data: {a: "1", theirs: null}`)
	result, err := a.Delete(t.Context(), settings)
	require.NoError(t, err)
	assert.Equal(t, reconcile.Deleted, result.Action)
	assert.Nil(t, c.Get(settings))
}
