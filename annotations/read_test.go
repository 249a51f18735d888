package annotations_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/annotations"
)

type (
	object = map[string]any
	values = map[string]string
)

func annotated(all any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{"metadata": object{"annotations": all}}}
}

func TestReadTakesScalarsAsTyped(t *testing.T) {
	got, err := annotations.Config{}.Read(annotated(object{
		"eno.azure.io/replace": true, "eno.azure.io/readiness-group": int64(2), "eno.azure.io/recreate": nil,
		"eno.azure.io.example/replace": "x", "eno.azure.io": "x", "scrape-port": int64(8080), "list": []any{},
	}))
	require.NoError(t, err)
	assert.Equal(t, values{"replace": "true", "readiness-group": "2", "recreate": ""}, got)
}

func TestReadRefusesTheFirstListOrMap(t *testing.T) {
	for range 20 {
		_, err := annotations.Config{}.Read(annotated(object{"eno.azure.io/overrides": []any{}, "eno.azure.io/replace": object{}}))
		requireFault(t, err, true, "eno.azure.io/overrides", "write it as a string")
	}
}

func TestAnotherPrefixHidesTheDefault(t *testing.T) {
	config := annotations.Config{Prefix: "example.com"}
	require.NoError(t, config.Validate())
	all := values{"example.com/replace": "true", "eno.azure.io/recreate": "true"}
	for _, obj := range []metav1.Object{&metav1.ObjectMeta{Annotations: all}, annotated(all)} {
		got, err := config.Read(obj)
		require.NoError(t, err)
		assert.Equal(t, values{"replace": "true"}, got)
	}
	config.Strip(annotated(all).Object)
	assert.Equal(t, values{"eno.azure.io/recreate": "true"}, all)

	_, err := config.Parse(values{"replace": "maybe"}, nil)
	requireFault(t, err, true, "example.com/replace:", "example.com/replace-when")
}

func TestStripLeavesNoEmptyMapBehind(t *testing.T) {
	obj := annotated(object{"eno.azure.io/replace": true, "eno.azure.io/typo": "x"}).Object
	annotations.Config{}.Strip(obj)
	assert.Equal(t, object{"metadata": object{}}, obj)
}

func TestObjectsWithoutAnnotations(t *testing.T) {
	for _, obj := range []metav1.Object{nil, &metav1.ObjectMeta{}, &unstructured.Unstructured{}, annotated("text")} {
		got, err := annotations.Config{}.Read(obj)
		require.NoError(t, err)
		assert.Nil(t, got)
	}
	assert.NotPanics(t, func() { annotations.Config{}.Strip(nil) })
}

func TestValidate(t *testing.T) {
	require.NoError(t, annotations.Config{}.Validate())
	require.ErrorContains(t, annotations.Config{OnBothReplace: 7}.Validate(), "FailClosed or Precedence")
}

func decideFor(t testing.TB, obj metav1.Object, state annotations.State) {
	var config annotations.Config
	own, err := config.Read(obj)
	if err != nil {
		t.Fatal(err)
	}
	directives, err := config.Parse(own, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := directives.Decide(t.Context(), state); err != nil {
		t.Fatal(err)
	}
}

func TestNoDirectivesCostNoAllocation(t *testing.T) {
	for _, obj := range []metav1.Object{&metav1.ObjectMeta{Annotations: values{"team": "web"}}, annotated(object{"team": "web"})} {
		assert.Zero(t, testing.AllocsPerRun(100, func() { decideFor(t, obj, annotations.State{Exists: true}) }))
	}
}

func BenchmarkReadParseDecide(b *testing.B) {
	for _, bench := range []struct{ name, key, value string }{
		{"none", "team", "web"},
		{"boolean", "eno.azure.io/replace", "true"},
		{"condition", "eno.azure.io/replace-when", "has(self.data.legacy)"},
		{"paths", "eno.azure.io/ignore-fields", "spec.replicas, spec.template.spec.containers[*].resources"},
	} {
		obj, state := annotated(object{bench.key: bench.value}), existing(object{"data": object{}})
		b.Run(bench.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				decideFor(b, obj, state)
			}
		})
	}
}
