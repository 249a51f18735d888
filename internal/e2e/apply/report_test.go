package apply

import (
	"context"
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

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func logging(ctx context.Context) (context.Context, *[]string) {
	lines := new([]string)
	return logr.NewContext(ctx, funcr.New(func(_, line string) { *lines = append(*lines, line) }, funcr.Options{Verbosity: 10})), lines
}

func TestChangesSayWhatAndWho(t *testing.T) {
	const web = `spec.template.spec.containers[name="web"]`
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Applier(s.Options(reconcile.Options{}))
		desired := c.Manifest("DaemonSet", `container: {resources: {requests: {cpu: 0.5}}, livenessProbe: {exec: {command: [a]}}}`)
		a.Must(reconcile.Created, s.Mark(desired))
		c.Patch(desired, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)

		result := a.Must(reconcile.Updated, s.Mark(c.Edit(desired,
			`container: {resources: {requests: {cpu: 500m}}, ports: [{containerPort: 80}], readinessProbe: {httpGet: {port: 80}}}`)))
		assert.Equal(t, []merge.Change{
			{Path: web + ".image", From: "hot", To: "web:1", Manager: "on-call"},
			{Path: web + ".livenessProbe.exec.command", From: []any{"a"}, Manager: e2e.Manager},
			{Path: web + `.ports[containerPort=80,protocol="TCP"]`, To: e2e.Object{"containerPort": int64(80)}},
			{Path: web + ".readinessProbe.httpGet.port", To: int64(80)},
		}, result.Changes)
	})
}

func TestWarnings(t *testing.T) {
	c := e2e.OnReal(t)
	a := c.Applier(reconcile.Options{})
	warnings := func(u *unstructured.Unstructured, opts ...reconcile.Option) string {
		return fmt.Sprint(a.Must(reconcile.Created, u, opts...).Warnings)
	}
	assert.Contains(t, warnings(c.Manifest("Deployment", `pod: {nodeSelector: {beta.kubernetes.io/os: linux}}`)), "deprecated")
	assert.Contains(t, warnings(e2e.Annotated(c.Manifest("ConfigMap", `{}`), "readiness", "true")), "readiness")
	assert.Contains(t, warnings(c.Manifest("Deployment", `{}`), reconcile.WithIgnore("spec.replcas")), "spec.replcas")
	assert.Contains(t, warnings(c.Manifest("Scaler", `{}`), reconcile.WithIgnore(`spec.triggers[nme="a"]`)), "nme")
	assert.Equal(t, "[]", warnings(c.Manifest("Scaler", `{}`), reconcile.WithIgnore("spec.values.any[*].thing", "spec[*].replicas")))
}

func TestObserveAndLog(t *testing.T) {
	c := e2e.OnFake(t)
	var observed []string
	a := c.Applier(reconcile.Options{Observe: func(_ context.Context, r reconcile.Result, err error) {
		observed = append(observed, fmt.Sprint(r.Action, " ", err != nil))
	}})
	ctx, lines := logging(t.Context())
	desired := c.Manifest("ConfigMap", `data: {a: "1"}`)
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
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Applier(s.Options(reconcile.Options{AllowOverrides: true}))
		const image = `self.spec.template.spec.containers[name='web'].image`
		desired := func(from *unstructured.Unstructured, tag string) *unstructured.Unstructured {
			return s.Mark(e2e.Annotated(c.Edit(from, `container: {image: "web:`+tag+`"}`), "overrides",
				`[{"path": "`+image+`", "value": "left", "condition": "has(self.spec) && !pathManagedByEno"}]`))
		}
		web := c.Manifest("Deployment", `{}`)
		a.Must(reconcile.Created, desired(web, "1"))
		a.Must(reconcile.Updated, desired(web, "2"))
		c.Wants(web, `spec: {template: {spec: {containers: [{image: "web:2"}]}}}`)
		c.Patch(web, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)
		a.Must(reconcile.Updated, desired(web, "3"))
		c.Wants(web, `spec: {template: {spec: {containers: [{image: left}]}}}`)
	})
}

// The planted values are the manifest's, the live one's, another manager's and kubectl's.
var planted = []string{"hunter2-desired", "hunter2-live", "hunter2-theirs", "hunter2-last-applied"}

// leaksNothing applies and plans, and searches all that comes of it for the planted values.
func leaksNothing(a *e2e.Applier, c *e2e.Cluster, desired *unstructured.Unstructured, fails bool) {
	a.T.Helper()
	// client-go itself logs bodies from level 8 on.
	lines := new([]string)
	ctx := logr.NewContext(a.T.Context(), funcr.New(func(_, line string) { *lines = append(*lines, line) }, funcr.Options{Verbosity: 7}))
	for _, call := range []func(context.Context, reconcile.Object, ...reconcile.Option) (reconcile.Result, error){a.Plan, a.Apply} {
		result, err := call(ctx, desired)
		require.Equal(a.T, fails, err != nil, "%v", err)
		shown := e2e.Exposed(a.T, result, err) + fmt.Sprint(*lines, c.Get(desired).GetAnnotations()[merge.RecordKey(e2e.Manager)])
		var status apierrors.APIStatus
		if errors.As(err, &status) {
			shown += fmt.Sprintf("%+v", status.Status().Details)
		}
		for _, value := range planted {
			require.NotContains(a.T, shown, value)
			require.NotContains(a.T, shown, strings.TrimRight(e2e.Encode(value), "="))
		}
	}
}

func plantedSecret(c *e2e.Cluster) (desired *unstructured.Unstructured) {
	secret := c.Manifest("Secret", `
metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"hunter2-last-applied"}}'}}
stringData: {password: hunter2-live, theirs: hunter2-theirs}`)
	c.Create(secret, "kubectl")
	return c.Edit(secret, `stringData: {password: hunter2-desired}`)
}

func TestNoSecretValueShows(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		desired := plantedSecret(c)
		a := c.Applier(s.Options(reconcile.Options{AllowOverrides: true}))
		for _, bad := range []*unstructured.Unstructured{
			e2e.With(desired, planted[0], "data", "not-base64"),
			e2e.With(desired, []any{planted[0]}, "stringData"),
			e2e.With(desired, planted[0], "immutable"),
			e2e.With(desired, planted[0], "unknown"),
			e2e.With(desired, planted[0], "stringData", "bad key!"),
			e2e.With(desired, "changed", "type"),
			e2e.With(desired, planted[0]+"!", "metadata", "labels", "copied"),
			e2e.Annotated(desired, "overrides", `[{"path": "data.a", "valueExpression": "int(self.data.password)"}]`),
			e2e.Annotated(desired, "overrides", `[{"path": "immutable", "valueExpression": "self.data.password"}]`),
			e2e.Annotated(desired, "overrides", `[{"path": "metadata.labels.a", "valueExpression": "self.data.theirs + '!'"}]`),
		} {
			leaksNothing(a, c, s.Mark(bad), true)
		}
		leaksNothing(a, c, e2e.Annotated(desired, "replace-when", `timestamp(string(base64.decode(self.data.password))) < now`), true)
		leaksNothing(a, c, e2e.Annotated(desired, "replace-when", `self.data[self.data.password] == ""`), true)
		leaksNothing(c.Applier(s.Options(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}})), c, s.Mark(desired), true)
		leaksNothing(a, c, s.Mark(e2e.Recreatable(e2e.With(desired, "changed", "type"))), false)
		leaksNothing(a, c, s.Mark(plantedSecret(c)), false)
	})
}

func TestNoSecretValueShowsWhenTheServerEchoesIt(t *testing.T) {
	c := e2e.OnReal(t)
	desired := plantedSecret(c)
	echo := func(r *http.Request) string {
		body, err := io.ReadAll(r.Body)
		require.NoError(t, err)
		return fmt.Sprint(string(body), planted, c.Get(desired).Object)
	}
	for _, s := range e2e.Strategies {
		for _, answer := range []func(*http.Request) (*http.Response, error){
			func(r *http.Request) (*http.Response, error) { return nil, errors.New(echo(r)) },
			func(r *http.Request) (*http.Response, error) {
				return e2e.Refusal(r, apierrors.NewInternalError(errors.New(echo(r)))), nil
			},
		} {
			a := c.Applier(s.Options(reconcile.Options{}))
			a.Around = func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				if r.Method == http.MethodGet {
					return server.RoundTrip(r)
				}
				return answer(r)
			}
			leaksNothing(a, c, s.Mark(desired), true)
		}
	}
	deny(c, "CREATE, UPDATE", "secrets", `"weak: " + object.data.password`, c.TryCreate(desired))
	for _, s := range e2e.Strategies {
		a := c.Applier(s.Options(reconcile.Options{}))
		_ = a.Refuses(s.Mark(desired), e2e.Words("weak: ***"))
		leaksNothing(a, c, s.Mark(desired), true)
	}
}
