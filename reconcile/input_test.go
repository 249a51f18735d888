package reconcile_test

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
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

func TestBadInputIsTerminalAndWritesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		settings := c.manifest("ConfigMap", `{}`)
		meta := metav1.ObjectMeta{Namespace: c.ns, Name: "typed"}
		loop := object{}
		loop["again"] = loop
		for want, tc := range map[string]struct {
			desired reconcile.Object
			opt     reconcile.Option
		}{
			"it is nil":                  {},
			"is nil; pass a typed":       {desired: (*corev1.ConfigMap)(nil)},
			"no kind":                    {desired: &unstructured.Unstructured{}},
			"no valid apiVersion":        {desired: with(settings, "../v1", "apiVersion")},
			"no name":                    {desired: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a-"}}},
			"its name may not contain":   {desired: with(settings, "a/b", "metadata", "name")},
			"its namespace may not be":   {desired: with(settings, "..", "metadata", "namespace")},
			"pass WithNamespace":         {desired: with(settings, nil, "metadata", "namespace")},
			"namespace` is a number":     {desired: with(settings, int64(1), "metadata", "namespace")},
			"read from the cluster":      {desired: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: "7"}}},
			"Options.Scheme":             {desired: &scaler{ObjectMeta: meta}},
			"metadata only":              {desired: &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: meta}},
			"labels.tier` is a boolean":  {desired: with(settings, true, "metadata", "labels", "tier")},
			"labels` is a list":          {desired: with(settings, []any{}, "metadata", "labels")},
			"data.a` is a func":          {desired: with(settings, func() {}, "data", "a")},
			"not a finite number":        {desired: with(settings, math.NaN(), "data", "a")},
			"data.a` is not valid UTF-8": {desired: with(settings, "\xff", "data", "a")},
			"contains itself":            {desired: with(settings, loop, "data")},
			"larger than the limit":      {desired: with(settings, strings.Repeat("x", limits.ObjectBytes), "data", "a")},
			"`dta` is an unknown field":  {desired: with(settings, object{}, "dta")},
			"budget` is a string":        {desired: c.manifest("Scaler", `spec: {budget: "1"}`)},
			`[name="a"]`:                 {desired: c.manifest("Scaler", `spec: {triggers: [{name: a}, {name: a, threshold: 1}]}`)},
			"give it name":               {desired: c.manifest("Scaler", `spec: {triggers: [{threshold: 1}]}`)},
			"env[0]` lacks the key":      {desired: c.manifest("Deployment", `container: {env: [null]}`)},
			"spec.ports[0].port":         {desired: c.manifest("Service", `spec: {ports: [{port: 99999}]}`)},
			"selector.app` is null":      {desired: with(c.manifest("Service", `spec: {ports: [{port: 80}]}`), object{"app": nil}, "spec", "selector")},
			"is not base64":              {desired: c.manifest("Secret", `data: {a: "plain text"}`)},
			`stringData["a"]`:            {desired: c.manifest("Secret", `stringData: {a: 1}`)},
			"WithIgnore: path":           {settings, reconcile.WithIgnore("data..a")},
			"WithAdopt":                  {settings, reconcile.WithAdopt("")},
			"the parent is nil":          {settings, reconcile.WithParent(nil)},
			"the owner is nil":           {settings, reconcile.WithOwner((*corev1.Pod)(nil))},
			"replace-when":               {settings, reconcile.WithDirectives(map[string]string{"replace_when": "true"})},
			"AllowOverrides":             {desired: annotated(settings, "overrides", "[]")},
		} {
			for _, opts := range []reconcile.Options{{}, {DisableSSA: true}} {
				_, err := c.applier(opts).Apply(t.Context(), tc.desired, tc.opt)
				assert.ErrorContains(t, err, want)
				assert.True(t, reconcile.IsTerminal(err), "%s: %v", want, err)
				_, again := c.applier(opts).Plan(t.Context(), tc.desired, tc.opt)
				assert.Equal(t, everyMessage(err), everyMessage(again), "the same fault gives the same text")
				if u, ok := tc.desired.(*unstructured.Unstructured); ok && u.GetKind() != "ConfigMap" && u.GetKind() != "" {
					assert.Nil(t, c.get(u), want)
				}
			}
		}
		assert.Nil(t, c.get(settings))
	})
}

func TestInputIsReadAsTheServerReadsIt(t *testing.T) {
	underEach(t, func(_ *testing.T, c *cluster, s strategy) {
		rule := object{"apiGroups": []any{nil}, "resources": []any{"pods"}, "verbs": []any{"get"}}
		role := with(c.named(freshName(), "ClusterRole", nil), []any{rule}, "rules")
		for want, desired := range map[string]*unstructured.Unstructured{
			`rules: [{apiGroups: [""]}]`: role,
			`spec: {replicas: 5}`:        with(c.manifest("Deployment", `{}`), json.Number("5"), "spec", "replicas"),
			`spec: {budget: 5}`:          with(c.manifest("Scaler", `{}`), json.Number("5"), "spec", "budget"),
			`data: {port: "5"}`:          with(c.manifest("ConfigMap", `{}`), json.Number("5"), "data", "port"),
			`data: {pin: NQ==}`:          with(c.manifest("Secret", `{}`), json.Number("5"), "stringData", "pin"),
			`data: {a: "1", b: null}`:    with(c.manifest("ConfigMap", `{}`), object{"a": "1", "b": nil}, "data"),
			`spec: {template: {spec: {imagePullSecrets: [{name: a}]}}}`: c.manifest("Deployment", `pod: {imagePullSecrets: [{name: a}, {name: a}]}`),
		} {
			for _, action := range []reconcile.Action{reconcile.Created, reconcile.Unchanged} {
				c.applier(s.options(reconcile.Options{})).must(action, s.mark(desired))
			}
			c.wants(desired, want)
		}

		plain := role.DeepCopy()
		plain.SetName(freshName())
		c.wants(c.create(plain, "kubectl"), `rules: [{apiGroups: [""]}]`)
	})
}

func TestErrorsHaveTypes(t *testing.T) {
	c := onFake(t)
	a, settings := c.applier(reconcile.Options{}), c.manifest("ConfigMap", `data: {a: "1"}`)
	a.must(reconcile.Created, settings)

	both := a.refuses(annotated(annotated(settings, "replace", "true"), "replace-when", "true"), nil)
	require.ErrorIs(t, both, annotations.ErrBothReplace)
	require.ErrorAs(t, both, new(*annotations.Error))
	syntax := a.refuses(annotated(settings, "replace-when", "1 +"), nil)
	require.ErrorAs(t, syntax, new(*cel.Error))
	evaluation := a.refuses(annotated(settings, "replace-when", `self.data.b == ""`), words("has("))
	require.ErrorAs(t, evaluation, new(*cel.Error))
	noNamespace := a.refuses(with(settings, "absent", "metadata", "namespace"), words("create the namespace"))

	c.patch(settings, "on-call", `data: {a: "2"}`)
	conflict := c.applier(reconcile.Options{Conflicts: reconcile.ConflictPolicy{Default: reconcile.Fail}}).refuses(settings, nil)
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

func TestBadOptions(t *testing.T) {
	cache := (&snapshot{}).as
	for want, opts := range map[string]reconcile.Options{
		"FieldManager is empty":   {},
		"printable":               {FieldManager: "a\x00"},
		"128":                     {FieldManager: strings.Repeat("a", 129)},
		"prefix of records":       {FieldManager: "a", AnnotationPrefix: "kconverge"},
		"not a prefix":            {FieldManager: "a", AnnotationPrefix: "not a prefix"},
		"Conflicts.Default: 7":    {FieldManager: "a", Conflicts: reconcile.ConflictPolicy{Default: 7}},
		`ByManager["helm"]: -1`:   {FieldManager: "a", Conflicts: reconcile.ConflictPolicy{ByManager: map[string]reconcile.OnConflict{"helm": -1}}},
		"one of Get and Kinds":    {FieldManager: "a", Cache: reconcile.Cache{Kinds: []reconcile.Object{&corev1.Pod{}}}},
		"Kinds[0] is nil":         {FieldManager: "a", Cache: cache(nil)},
		"Kinds[0]: the scheme":    {FieldManager: "a", Cache: cache(&scaler{})},
		"Kinds[0]: it has metada": {FieldManager: "a", Cache: cache(&metav1.PartialObjectMetadata{})},
	} {
		_, err := reconcile.NewForConfig(&rest.Config{}, opts)
		assert.ErrorContains(t, err, want)
	}
	_, err := reconcile.NewForConfig(nil, reconcile.Options{FieldManager: "a"})
	assert.ErrorContains(t, err, "nil")
	_, err = reconcile.New(nil, nil, reconcile.Options{FieldManager: "a"})
	assert.ErrorContains(t, err, "nil")
}

func TestAStructMeansOnlyWhatItsAuthorSet(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		labels := map[string]string{"app": "web"}
		meta := metav1.ObjectMeta{Name: "web"}
		opts := []reconcile.Option{reconcile.WithNamespace(c.ns), reconcile.WithDirectives(map[string]string{"replace": fmt.Sprint(s == "replace")})}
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
			a := c.applier(s.options(reconcile.Options{Scheme: schemeWithScaler(t)}))
			passed := web.DeepCopy()
			var live appsv1.Deployment
			require.NoError(t, a.must(action, passed, opts...).Into(&live))
			assert.Equal(t, web, passed)
			assert.Zero(t, *live.Spec.Replicas)
			assert.Equal(t, appsv1.RollingUpdateDeploymentStrategyType, live.Spec.Strategy.Type)

			result := a.must(action, service, opts...)
			c.wants(result.Object, `spec: {ports: [{targetPort: 80}]}`)
			require.ErrorContains(t, result.Into(&live), "does not fit")
			c.wants(a.must(action, custom, opts...).Object, `spec: {budget: 0, cooldownPeriod: 300}`)
		}
	})
}

func TestAStructIsRememberedWithAllThatShapesIt(t *testing.T) {
	c := onFake(t)
	a, owner := c.applier(reconcile.Options{}), c.owner()
	desired := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: c.ns, Name: "typed"}, Data: map[string]string{"a": "1"}}
	a.must(reconcile.Created, desired)
	desired.Data["a"] = "2"
	a.must(reconcile.Updated, desired)
	a.must(reconcile.Updated, desired, reconcile.WithOwner(owner))
	a.must(reconcile.Unchanged, desired, reconcile.WithOwner(owner))
	assert.Empty(t, a.must(reconcile.Updated, desired).Object.GetOwnerReferences())
}

func TestAnExportedObjectIsAManifest(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		for _, kind := range []string{"Job", "Deployment"} {
			u := c.manifest(kind, `metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}`)
			c.create(u, "kubectl")
			exported := c.patch(u, "controller", `metadata: {annotations: {kconverge/other-0123456789ab: "1:"}}`)
			c.delete(u)
			a := c.applier(s.options(reconcile.Options{}))
			created := a.must(reconcile.Created, s.mark(exported)).Object
			assert.NotEqual(t, exported.GetUID(), created.GetUID())
			for key := range created.GetAnnotations() {
				assert.True(t, s != "ssa" && key == merge.RecordKey(manager) || strings.HasPrefix(key, "batch."), key)
			}
			c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, s.mark(exported))
		}
	})
}

func TestWhereDirectivesComeFrom(t *testing.T) {
	c := onFake(t)
	a := c.applier(reconcile.Options{})
	desired := annotated(c.manifest("ConfigMap", `data: {a: "1"}`), "disable-reconciliation", "nonsense")
	assert.Empty(t, a.must(reconcile.Created, desired, reconcile.WithDirectives(nil)).Object.GetAnnotations())

	parent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "boss", Annotations: map[string]string{
		"eno.azure.io/replace-when": `parent.kind == "Pod" && desired.data.a == "2"`, "eno.azure.io/reconcile-interval": "90s",
	}}}
	result := a.must(reconcile.Updated, c.edit(desired, `data: {a: "2"}`), reconcile.WithParent(parent))
	assert.Equal(t, annotations.Replace, result.Strategy)
	assert.Equal(t, "1m30s", result.RequeueAfter.String())

	c.patch(desired, "on-call", `metadata: {annotations: {eno.azure.io/disable-updates: "true"}}`)
	a.must(reconcile.Updated, c.edit(desired, `data: {a: "3"}`))
	c.applier(reconcile.Options{AnnotationPrefix: "shop.example"}).
		must(reconcile.Skipped, c.edit(desired, `metadata: {annotations: {shop.example/disable-updates: "true"}}`))
}

func TestAwkwardNamesStayData(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		a := c.applier(s.options(reconcile.Options{FieldManager: `our "team"/ü~`}))
		role := c.named(freshName()+`: "a" ~b?c=d#e.f`, "ClusterRole", nil)
		a.must(reconcile.Created, s.mark(role))
		assert.NotNil(t, c.get(role))

		desired := c.manifest("Scaler", `spec: {budget: 1}`)
		a.must(reconcile.Created, s.mark(desired))
		for _, key := range []string{`a"b`, "a.b", "a/b~0", "$patch", `a\b]`, "\x1b[2J\n", "", "."} {
			changed := with(with(desired, key, "spec", "values", key), []any{object{"name": key}}, "spec", "triggers")
			result := a.must(reconcile.Updated, s.mark(changed))
			require.Len(t, result.Changes, 2)
			for _, change := range result.Changes {
				assert.NotContains(t, change.Path, "\x1b")
				assert.Equal(t, []any{change.To}, pathOf(change.Path).Get(result.Object.Object))
			}
			a.must(reconcile.Updated, s.mark(desired))
			c.wants(desired, `spec: {values: null, triggers: null}`)
		}
		_, err := a.Apply(t.Context(), s.mark(c.named("a\x1b[2J", "ConfigMap", nil)))
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "\x1b")
	})
}

func TestTheLargestObjects(t *testing.T) {
	underEach(t, func(t *testing.T, c *cluster, s strategy) {
		values, keys := object{"blob": strings.Repeat("x", 1400<<10)}, object{}
		for i := range 10_000 {
			keys[fmt.Sprint("key-", i)] = "1"
		}
		for _, u := range []*unstructured.Unstructured{with(c.manifest("Scaler", `{}`), values, "spec", "values"), with(c.manifest("ConfigMap", `{}`), keys, "data")} {
			c.applier(s.options(reconcile.Options{})).must(reconcile.Created, s.mark(u))
			c.applier(s.options(reconcile.Options{})).must(reconcile.Unchanged, s.mark(u))
			assert.Len(t, c.applier(s.options(reconcile.Options{})).must(reconcile.Updated, s.mark(with(u, "1", "metadata", "labels", "a"))).Changes, 1)
		}
	})
}
