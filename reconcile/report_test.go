package reconcile_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func logging(ctx context.Context) (context.Context, *[]string) {
	lines := new([]string)
	return logr.NewContext(ctx, funcr.New(func(_, line string) { *lines = append(*lines, line) }, funcr.Options{Verbosity: 10})), lines
}

func TestChangesSayWhatAndWho(t *testing.T) {
	const web = `spec.template.spec.containers[name="web"]`
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a := c.applier(s.options(reconcile.Options{}))
		desired := c.manifest("DaemonSet", `container: {resources: {requests: {cpu: 0.5}}, livenessProbe: {exec: {command: [a]}}}`)
		a.must(reconcile.Created, s.mark(desired))
		c.patch(desired, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)

		result := a.must(reconcile.Updated, s.mark(c.edit(desired,
			`container: {resources: {requests: {cpu: 500m}}, ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}}`)))
		assert.Equal(t, []merge.Change{
			{Path: web + ".image", From: "hot", To: "web:1", Manager: "on-call"},
			{Path: web + ".livenessProbe.exec.command", From: []any{"a"}, Manager: manager},
			{Path: web + `.ports[containerPort=80,protocol="TCP"]`, To: object{"containerPort": int64(80)}},
			{Path: web + ".readinessProbe.httpGet.port", To: int64(80)},
		}, result.Changes)
	})
}

func TestWarnings(t *testing.T) {
	c := onReal(t)
	a := c.applier(reconcile.Options{})
	warnings := func(u *unstructured.Unstructured, opts ...reconcile.Option) string {
		return fmt.Sprint(a.must(reconcile.Created, u, opts...).Warnings)
	}
	assert.Contains(t, warnings(c.manifest("Deployment", `pod: {nodeSelector: {beta.kubernetes.io/os: linux}}`)), "deprecated")
	assert.Contains(t, warnings(annotated(c.manifest("ConfigMap", `{}`), "readiness", "true")), "readiness")
	assert.Contains(t, warnings(c.manifest("Deployment", `{}`), reconcile.WithIgnore("spec.replcas")), "spec.replcas")
	assert.Contains(t, warnings(c.manifest("Scaler", `{}`), reconcile.WithIgnore(`spec.triggers[nme="a"]`)), "nme")
	assert.Equal(t, "[]", warnings(c.manifest("Scaler", `{}`), reconcile.WithIgnore("spec.values.any[*].thing", "spec[*].replicas")))
}

func TestObserveAndLog(t *testing.T) {
	c := onFake(t)
	var observed []string
	a := c.applier(reconcile.Options{Observe: func(_ context.Context, r reconcile.Result, err error) {
		observed = append(observed, fmt.Sprint(r.Action, " ", err != nil))
	}})
	ctx, lines := logging(t.Context())
	desired := c.manifest("ConfigMap", `data: {a: "1"}`)
	for _, call := range []func(context.Context, reconcile.Object, ...reconcile.Option) (reconcile.Result, error){a.Plan, a.Apply, a.Apply, a.Delete} {
		_, err := call(ctx, desired)
		require.NoError(t, err)
	}
	_, err := a.Apply(ctx, nil)
	require.Error(t, err)

	assert.Equal(t, []string{"created false", "unchanged false", "deleted false", " true"}, observed)
	ours := strings.Count(strings.Join(*lines, "\n"), "Wrote object")
	assert.Equal(t, 2, ours, "only the create and the delete are logged")
}

func TestOverridesKnowWhatWeHold(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		a := c.applier(s.options(reconcile.Options{AllowOverrides: true}))
		const image = `self.spec.template.spec.containers[name='web'].image`
		desired := func(from *unstructured.Unstructured, tag string) *unstructured.Unstructured {
			return s.mark(annotated(c.edit(from, `container: {image: "web:`+tag+`"}`), "overrides",
				`[{"path": "`+image+`", "value": "left", "condition": "has(self.spec) && !pathManagedByEno"}]`))
		}
		web := c.manifest("Deployment", `{}`)
		a.must(reconcile.Created, desired(web, "1"))
		a.must(reconcile.Updated, desired(web, "2"))
		c.wants(web, `spec: {template: {spec: {containers: [{image: "web:2"}]}}}`)
		c.patch(web, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)
		a.must(reconcile.Updated, desired(web, "3"))
		c.wants(web, `spec: {template: {spec: {containers: [{image: left}]}}}`)
	})
}

// The planted values are the manifest's, the live one's, another manager's and kubectl's.
var planted = []string{"hunter2-desired", "hunter2-live", "hunter2-theirs", "hunter2-last-applied"}

func encode(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

// leaksNothing applies and plans, and searches all that comes of it for the planted values.
func (a *applier) leaksNothing(c *cluster, desired *unstructured.Unstructured, fails bool) {
	a.t.Helper()
	// client-go itself logs bodies from level 8 on.
	lines := new([]string)
	ctx := logr.NewContext(a.t.Context(), funcr.New(func(_, line string) { *lines = append(*lines, line) }, funcr.Options{Verbosity: 7}))
	for _, call := range []func(context.Context, reconcile.Object, ...reconcile.Option) (reconcile.Result, error){a.Plan, a.Apply} {
		result, err := call(ctx, desired)
		require.Equal(a.t, fails, err != nil, "%v", err)
		shown := exposed(a.t, result, err) + fmt.Sprint(*lines, c.get(desired).GetAnnotations()[merge.RecordKey(manager)])
		var status apierrors.APIStatus
		if errors.As(err, &status) {
			shown += fmt.Sprintf("%+v", status.Status().Details)
		}
		for _, value := range planted {
			require.NotContains(a.t, shown, value)
			require.NotContains(a.t, shown, strings.TrimRight(encode(value), "="))
		}
	}
}

func (c *cluster) plantedSecret() (desired *unstructured.Unstructured) {
	secret := c.manifest("Secret", `
metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"hunter2-last-applied"}}'}}
stringData: {password: hunter2-live, theirs: hunter2-theirs}`)
	c.create(secret, "kubectl")
	return c.edit(secret, `stringData: {password: hunter2-desired}`)
}

func TestNoSecretValueShows(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		desired := c.plantedSecret()
		a := c.applier(s.options(reconcile.Options{AllowOverrides: true}))
		for _, bad := range []*unstructured.Unstructured{
			with(desired, planted[0], "data", "not-base64"),
			with(desired, []any{planted[0]}, "stringData"),
			with(desired, planted[0], "immutable"),
			with(desired, planted[0], "unknown"),
			with(desired, planted[0], "stringData", "bad key!"),
			with(desired, "changed", "type"),
			with(desired, planted[0]+"!", "metadata", "labels", "copied"),
			annotated(desired, "overrides", `[{"path": "data.a", "valueExpression": "int(self.data.password)"}]`),
			annotated(desired, "overrides", `[{"path": "immutable", "valueExpression": "self.data.password"}]`),
			annotated(desired, "overrides", `[{"path": "metadata.labels.a", "valueExpression": "self.data.theirs + '!'"}]`),
		} {
			a.leaksNothing(c, s.mark(bad), true)
		}
		a.leaksNothing(c, annotated(desired, "replace-when", `timestamp(string(base64.decode(self.data.password))) < now`), true)
		a.leaksNothing(c, annotated(desired, "replace-when", `self.data[self.data.password] == ""`), true)
		c.applier(s.options(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}})).leaksNothing(c, s.mark(desired), true)
		a.leaksNothing(c, s.mark(recreatable(with(desired, "changed", "type"))), false)
		a.leaksNothing(c, s.mark(c.plantedSecret()), false)
	})
}

func TestNoSecretValueShowsWhenTheServerEchoesIt(t *testing.T) {
	c := onReal(t)
	desired := c.plantedSecret()
	echo := func(r *http.Request) string {
		body, err := io.ReadAll(r.Body)
		require.NoError(t, err)
		return fmt.Sprint(string(body), planted, c.get(desired).Object)
	}
	for _, s := range strategies {
		for _, answer := range []func(*http.Request) (*http.Response, error){
			func(r *http.Request) (*http.Response, error) { return nil, errors.New(echo(r)) },
			func(r *http.Request) (*http.Response, error) {
				return refusal(r, apierrors.NewInternalError(errors.New(echo(r)))), nil
			},
		} {
			a := c.applier(s.options(reconcile.Options{}))
			a.around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				if r.Method == http.MethodGet {
					return server.RoundTrip(r)
				}
				return answer(r)
			}
			a.leaksNothing(c, s.mark(desired), true)
		}
	}
	c.deny("CREATE, UPDATE", "secrets", `"weak: " + object.data.password`, c.tryCreate(desired))
	for _, s := range strategies {
		a := c.applier(s.options(reconcile.Options{}))
		_ = a.refuses(s.mark(desired), words("weak: ***"))
		a.leaksNothing(c, s.mark(desired), true)
	}
}
