package apply

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func TestBadInputIsTerminalAndWritesNothing(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) {
		settings := c.Manifest("ConfigMap", `{}`)
		meta := metav1.ObjectMeta{Namespace: c.Namespace, Name: "typed"}
		loop := e2e.Object{}
		loop["again"] = loop
		for want, tc := range map[string]struct {
			desired reconcile.Object
			opt     reconcile.Option
		}{
			"it is nil":                  {},
			"is nil; pass a typed":       {desired: (*corev1.ConfigMap)(nil)},
			"no kind":                    {desired: &unstructured.Unstructured{}},
			"no valid apiVersion":        {desired: e2e.With(settings, "../v1", "apiVersion")},
			"no name":                    {desired: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}},
			"its name may not contain":   {desired: e2e.With(settings, "a/b", "metadata", "name")},
			"its namespace may not be":   {desired: e2e.With(settings, "..", "metadata", "namespace")},
			"pass WithNamespace":         {desired: e2e.With(settings, nil, "metadata", "namespace")},
			"namespace` is a number":     {desired: e2e.With(settings, int64(1), "metadata", "namespace")},
			"read from the cluster":      {desired: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "7"}}},
			"Options.Scheme":             {desired: &scaler{ObjectMeta: meta}},
			"metadata only":              {desired: &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta}},
			"labels.tier` is a boolean":  {desired: e2e.With(settings, true, "metadata", "labels", "tier")},
			"labels` is a list":          {desired: e2e.With(settings, []any{}, "metadata", "labels")},
			"data.a` is a func":          {desired: e2e.With(settings, func() {}, "data", "a")},
			"not a finite number":        {desired: e2e.With(settings, math.NaN(), "data", "a")},
			"data.a` is not valid UTF-8": {desired: e2e.With(settings, "\xff", "data", "a")},
			"contains itself":            {desired: e2e.With(settings, loop, "data")},
			"larger than the limit":      {desired: e2e.With(settings, strings.Repeat("x", limits.ObjectBytes), "data", "a")},
			"`dta` is an unknown field":  {desired: e2e.With(settings, e2e.Object{}, "dta")},
			"budget` is a string":        {desired: c.Manifest("Scaler", `spec: {budget: "1"}`)},
			`[name="a"]`:                 {desired: c.Manifest("Scaler", `spec: {triggers: [{name: a}, {name: a, threshold: 1}]}`)},
			"give it name":               {desired: c.Manifest("Scaler", `spec: {triggers: [{threshold: 1}]}`)},
			"env[0]` lacks the key":      {desired: c.Manifest("Deployment", `container: {env: [null]}`)},
			"spec.ports[0].port":         {desired: c.Manifest("Service", `spec: {ports: [{port: 99999}]}`)},
			"selector.app` is null":      {desired: e2e.With(c.Manifest("Service", `spec: {ports: [{port: 80}]}`), e2e.Object{"app": nil}, "spec", "selector")},
			"is not base64":              {desired: c.Manifest("Secret", `data: {a: "plain text"}`)},
			`stringData["a"]`:            {desired: c.Manifest("Secret", `stringData: {a: 1}`)},
			"WithIgnore: path":           {settings, reconcile.WithIgnore("data..a")},
			"WithAdopt":                  {settings, reconcile.WithAdopt("")},
			"the parent is nil":          {settings, reconcile.WithParent(nil)},
			"the owner is nil":           {settings, reconcile.WithOwner((*corev1.Pod)(nil))},
			"replace-when":               {settings, reconcile.WithDirectives(map[string]string{"replace_when": "true"})},
			"AllowOverrides":             {desired: e2e.Annotated(settings, "overrides", "[]")},
		} {
			for _, opts := range []reconcile.Options{{}, {DisableSSA: true}} {
				_, err := c.Applier(opts).Apply(t.Context(), tc.desired, tc.opt)
				assert.ErrorContains(t, err, want)
				assert.True(t, reconcile.IsTerminal(err), "%s: %v", want, err)
				_, again := c.Applier(opts).Plan(t.Context(), tc.desired, tc.opt)
				assert.Equal(t, everyMessage(err), everyMessage(again), "the same fault gives the same text")
				if u, ok := tc.desired.(*unstructured.Unstructured); ok && u.GetKind() != "ConfigMap" && u.GetKind() != "" {
					assert.Nil(t, c.Get(u), want)
				}
			}
		}
		assert.Nil(t, c.Get(settings))
	})
}

func TestInputIsReadAsTheServerReadsIt(t *testing.T) {
	e2e.UnderEach(t, func(_ *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		rule := e2e.Object{"apiGroups": []any{nil}, "resources": []any{"pods"}, "verbs": []any{"get"}}
		role := e2e.With(c.Named(e2e.FreshName(), "ClusterRole", nil), []any{rule}, "rules")
		for want, desired := range map[string]*unstructured.Unstructured{
			`rules: [{apiGroups: [""]}]`: role,
			`spec: {replicas: 5}`:        e2e.With(c.Manifest("Deployment", `{}`), json.Number("5"), "spec", "replicas"),
			`spec: {budget: 5}`:          e2e.With(c.Manifest("Scaler", `{}`), json.Number("5"), "spec", "budget"),
			`data: {port: "5"}`:          e2e.With(c.Manifest("ConfigMap", `{}`), json.Number("5"), "data", "port"),
			`data: {pin: NQ==}`:          e2e.With(c.Manifest("Secret", `{}`), json.Number("5"), "stringData", "pin"),
			`data: {a: "1", b: null}`:    e2e.With(c.Manifest("ConfigMap", `{}`), e2e.Object{"a": "1", "b": nil}, "data"),
			`spec: {template: {spec: {imagePullSecrets: [{name: a}]}}}`: c.Manifest("Deployment", `pod: {imagePullSecrets: [{name: a}, {name: a}]}`),
		} {
			for _, action := range []reconcile.Action{reconcile.Created, reconcile.Unchanged} {
				c.Applier(s.Options(reconcile.Options{})).Must(action, s.Mark(desired))
			}
			c.Wants(desired, want)
		}

		plain := role.DeepCopy()
		plain.SetName(e2e.FreshName())
		c.Wants(c.Create(plain, "kubectl"), `rules: [{apiGroups: [""]}]`)
	})
}

func TestErrorsHaveTypes(t *testing.T) {
	c := e2e.OnFake(t)
	a, settings := c.Applier(reconcile.Options{}), c.Manifest("ConfigMap", `data: {a: "1"}`)
	a.Must(reconcile.Created, settings)

	both := a.Refuses(e2e.Annotated(e2e.Annotated(settings, "replace", "true"), "replace-when", "true"), nil)
	require.ErrorIs(t, both, annotations.ErrBothReplace)
	require.ErrorAs(t, both, new(*annotations.Error))
	syntax := a.Refuses(e2e.Annotated(settings, "replace-when", "1 +"), nil)
	require.ErrorAs(t, syntax, new(*cel.Error))
	evaluation := a.Refuses(e2e.Annotated(settings, "replace-when", `self.data.b == ""`), e2e.Words("has("))
	require.ErrorAs(t, evaluation, new(*cel.Error))
	noNamespace := a.Refuses(e2e.With(settings, "absent", "metadata", "namespace"), e2e.Words("create the namespace"))

	c.Patch(settings, "on-call", `data: {a: "2"}`)
	conflict := c.Applier(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}}).Refuses(settings, nil)
	var data *reconcile.ConflictError
	require.ErrorAs(t, conflict, &data)
	assert.Equal(t, []reconcile.Conflict{{Path: "data.a", Manager: "on-call"}}, data.Conflicts)

	for _, err := range []error{both, syntax, fmt.Errorf("wrapped: %w", both), errors.Join(both, syntax)} {
		assert.True(t, reconcile.IsTerminal(err), "%v", err)
	}
	for _, err := range []error{nil, evaluation, noNamespace, conflict, errors.Join(both, conflict)} {
		assert.False(t, reconcile.IsTerminal(err), "%v", err)
	}
}

func TestAStructMeansOnlyWhatItsAuthorSet(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		labels := map[string]string{"app": "web"}
		meta := metav1.ObjectMeta{Name: "web"}
		opts := []reconcile.Option{reconcile.WithNamespace(c.Namespace), reconcile.WithDirectives(map[string]string{"replace": fmt.Sprint(s == "replace")})}
		web := &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To[int32](0), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "web", Image: "web:1"}},
				Volumes:    []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			}},
		}}
		service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		custom := &scaler{ObjectMeta: meta}
		for _, action := range []reconcile.Action{reconcile.Created, reconcile.Unchanged} {
			a := c.Applier(s.Options(reconcile.Options{Scheme: schemeWithScaler(t)}))
			passed := web.DeepCopy()
			var live appsv1.Deployment
			require.NoError(t, a.Must(action, passed, opts...).Into(&live))
			assert.Equal(t, web, passed)
			assert.Zero(t, *live.Spec.Replicas)
			assert.Equal(t, appsv1.RollingUpdateDeploymentStrategyType, live.Spec.Strategy.Type)

			result := a.Must(action, service, opts...)
			c.Wants(result.Object, `spec: {ports: [{targetPort: 80}]}`)
			require.ErrorContains(t, result.Into(&live), "does not fit")
			c.Wants(a.Must(action, custom, opts...).Object, `spec: {budget: 0, cooldownPeriod: 300}`)
		}
	})
}

func TestAStructIsRememberedWithAllThatShapesIt(t *testing.T) {
	c := e2e.OnFake(t)
	a, owner := c.Applier(reconcile.Options{}), c.Owner()
	desired := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "typed"}, Data: map[string]string{"a": "1"}}
	a.Must(reconcile.Created, desired)
	desired.Data["a"] = "2"
	a.Must(reconcile.Updated, desired)
	a.Must(reconcile.Updated, desired, reconcile.WithOwner(owner))
	a.Must(reconcile.Unchanged, desired, reconcile.WithOwner(owner))
	assert.Empty(t, a.Must(reconcile.Updated, desired).Object.GetOwnerReferences())
}

func TestAnExportedObjectIsAManifest(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		for _, kind := range []string{"Job", "Deployment"} {
			u := c.Manifest(kind, `metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}`)
			c.Create(u, "kubectl")
			exported := c.Patch(u, "controller", `metadata: {annotations: {kconverge/other-0123456789ab: "1:"}}`)
			c.Delete(u)
			a := c.Applier(s.Options(reconcile.Options{}))
			created := a.Must(reconcile.Created, s.Mark(exported)).Object
			assert.NotEqual(t, exported.GetUID(), created.GetUID())
			for key := range created.GetAnnotations() {
				assert.True(t, s != "ssa" && key == merge.RecordKey(e2e.Manager) || strings.HasPrefix(key, "batch."), key)
			}
			c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, s.Mark(exported))
		}
	})
}

func TestWhereDirectivesComeFrom(t *testing.T) {
	c := e2e.OnFake(t)
	a := c.Applier(reconcile.Options{})
	desired := e2e.Annotated(c.Manifest("ConfigMap", `data: {a: "1"}`), "disable-reconciliation", "nonsense")
	assert.Empty(t, a.Must(reconcile.Created, desired, reconcile.WithDirectives(nil)).Object.GetAnnotations())

	parent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "boss", Annotations: map[string]string{
		"eno.azure.io/replace-when": `parent.kind == "Pod" && desired.data.a == "2"`, "eno.azure.io/reconcile-interval": "90s",
	}}}
	result := a.Must(reconcile.Updated, c.Edit(desired, `data: {a: "2"}`), reconcile.WithParent(parent))
	assert.Equal(t, annotations.Replace, result.Strategy)
	assert.Equal(t, "1m30s", result.RequeueAfter.String())

	c.Patch(desired, "on-call", `metadata: {annotations: {eno.azure.io/disable-updates: "true"}}`)
	a.Must(reconcile.Updated, c.Edit(desired, `data: {a: "3"}`))
	c.Applier(reconcile.Options{AnnotationPrefix: "shop.example"}).
		Must(reconcile.Skipped, c.Edit(desired, `metadata: {annotations: {shop.example/disable-updates: "true"}}`))
}

func TestAwkwardNamesStayData(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		a := c.Applier(s.Options(reconcile.Options{FieldManager: `our "team"/ü~`}))
		role := c.Named(e2e.FreshName()+`: "a" ~b?c=d#e.f`, "ClusterRole", nil)
		a.Must(reconcile.Created, s.Mark(role))
		assert.NotNil(t, c.Get(role))

		desired := c.Manifest("Scaler", `spec: {budget: 1}`)
		a.Must(reconcile.Created, s.Mark(desired))
		for _, key := range []string{`a"b`, "a.b", "a/b~0", "$patch", `a\b]`, "\x1b[2J\n", "", "."} {
			changed := e2e.With(e2e.With(desired, key, "spec", "values", key), []any{e2e.Object{"name": key}}, "spec", "triggers")
			result := a.Must(reconcile.Updated, s.Mark(changed))
			require.Len(t, result.Changes, 2)
			for _, change := range result.Changes {
				assert.NotContains(t, change.Path, "\x1b")
				assert.Equal(t, []any{change.To}, e2e.PathOf(change.Path).Get(result.Object.Object))
			}
			a.Must(reconcile.Updated, s.Mark(desired))
			c.Wants(desired, `spec: {values: null, triggers: null}`)
		}
		_, err := a.Apply(t.Context(), s.Mark(c.Named("a\x1b[2J", "ConfigMap", nil)))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "\x1b")
	})
}

func TestTheLargestObjects(t *testing.T) {
	e2e.UnderEach(t, func(t *testing.T, c *e2e.Cluster, s e2e.Strategy) {
		values, keys := e2e.Object{"blob": strings.Repeat("x", 1400<<10)}, e2e.Object{}
		for i := range 10_000 {
			keys[fmt.Sprint("key-", i)] = "1"
		}
		for _, u := range []*unstructured.Unstructured{e2e.With(c.Manifest("Scaler", `{}`), values, "spec", "values"), e2e.With(c.Manifest("ConfigMap", `{}`), keys, "data")} {
			c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Created, s.Mark(u))
			c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Unchanged, s.Mark(u))
			assert.Len(t, c.Applier(s.Options(reconcile.Options{})).Must(reconcile.Updated, s.Mark(e2e.With(u, "1", "metadata", "labels", "a"))).Changes, 1)
		}
	})
}
