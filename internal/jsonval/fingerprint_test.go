package jsonval_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/limits"
)

func fingerprint(t *testing.T, obj any, omit ...[]string) uint64 {
	t.Helper()
	sum, ok := jsonval.Fingerprint(obj, omit)
	require.True(t, ok)
	return sum
}

// liveDeployment has what a server adds: defaults, a status and managedFields.
func liveDeployment(t testing.TB) *appsv1.Deployment {
	text, err := os.ReadFile("testdata/deployment.yaml")
	require.NoError(t, err)
	var live appsv1.Deployment
	require.NoError(t, yaml.UnmarshalStrict(text, &live))
	return &live
}

func TestFingerprintsDifferWhereverObjectsDo(t *testing.T) {
	seen := map[uint64]map[string]any{}
	// Sparse objects of few values differ in little, which is where a careless hash would collide.
	filler := randfill.NewWithSeed(1).NilChance(0.9).NumElements(0, 2).Funcs(
		func(v *string, c randfill.Continue) { *v = []string{"a", ""}[min(c.Intn(12), 1)] },
		func(v *int32, c randfill.Continue) { *v = int32(c.Intn(12) / 11) },
		func(v *bool, c randfill.Continue) { *v = c.Intn(12) == 0 },
		func(v *resource.Quantity, c randfill.Continue) { v.Set(int64(c.Intn(2))) },
	)
	for range 20_000 {
		var container corev1.Container
		filler.Fill(&container)
		h, ok := jsonval.Fingerprint(&container, nil)
		require.True(t, ok)
		again, _ := jsonval.Fingerprint(container.DeepCopy(), nil)
		require.Equal(t, h, again)
		obj, err := jsonval.FromBuilt(&container)
		require.NoError(t, err)
		if earlier, collides := seen[h]; collides {
			require.Equal(t, earlier, obj)
		}
		seen[h] = obj
	}
	assert.Greater(t, len(seen), 1000)
}

// eachEdit changes one scalar, pointer, map or list within v at a time, and undoes that after visit.
func eachEdit(v reflect.Value, visit func()) {
	if !v.CanSet() {
		return
	}
	before := reflect.New(v.Type()).Elem()
	before.Set(v)
	try := func(other reflect.Value) {
		v.Set(other.Convert(v.Type()))
		visit()
		v.Set(before)
	}
	if !v.IsZero() {
		try(reflect.Zero(v.Type()))
	}
	switch v.Kind() {
	case reflect.String:
		try(reflect.ValueOf(v.String() + "x"))
	case reflect.Bool:
		try(reflect.ValueOf(true))
	case reflect.Int32, reflect.Int64:
		try(reflect.ValueOf(v.Int() ^ 1))
	case reflect.Pointer:
		try(reflect.New(v.Type().Elem()))
		eachEdit(v.Elem(), visit)
	case reflect.Map:
		other := reflect.MakeMap(v.Type())
		try(other)
		other.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
		try(other)
	case reflect.Slice:
		try(reflect.MakeSlice(v.Type(), 0, 0))
		try(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		for i := range v.Len() {
			eachEdit(v.Index(i), visit)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			eachEdit(v.Field(i), visit)
		}
	}
}

func TestEachEditThatConvertsDifferentlyChangesTheHashes(t *testing.T) {
	live := liveDeployment(t)
	live.ManagedFields = nil
	converted := map[uint64]uint64{}
	eachEdit(reflect.ValueOf(live).Elem(), func() {
		built, err := jsonval.FromBuilt(live)
		require.NoError(t, err)
		partial, err := jsonval.FromPartial(live)
		require.NoError(t, err)
		sum, content := fingerprint(t, live), jsonval.Hash([]any{built, partial})
		if earlier, seen := converted[sum]; seen {
			require.Equal(t, earlier, content, "two objects share a fingerprint, one of them %v", built)
		}
		converted[sum] = content

		stored, err := jsonval.FromStored(live)
		require.NoError(t, err)
		require.Equal(t, jsonval.Hash(stored), jsonval.HashStored(live, nil), "%v", stored)

		delete(stored, "status")
		delete(jsonval.Map(stored, "metadata"), "generation")
		require.Equal(t, jsonval.Hash(stored), jsonval.HashStored(live, [][]string{{"status"}, {"metadata", "generation"}}), "%v", stored)
	})
	assert.Greater(t, len(converted), 250)
}

func TestFingerprintsOfLookalikesDiffer(t *testing.T) {
	type enabled struct {
		Enabled bool `json:"enabled"`
	}
	type count struct {
		Count int `json:"count"`
	}
	seen := map[uint64]int{}
	for i, v := range []any{
		nil, "5", int64(5), json.Number("5"), json.Number("5.0"), 0.5, object{}, []any{}, enabled{}, count{},
		&sample{}, &sample{Inner: &Inner{}}, &sample{Any: enabled{}}, &sample{Any: count{}}, &sample{Quoted: 1},
		&sample{Data: map[string][]byte{}}, &sample{Data: map[string][]byte{"a": nil}}, &sample{Data: map[string][]byte{"a": {0}}},
		&sample{Raw: runtime.RawExtension{Raw: []byte(`{"a": 1}`)}}, &sample{Raw: runtime.RawExtension{Raw: []byte(`{"a": 2}`)}},
		&corev1.ResourceFieldSelector{}, &corev1.ResourceFieldSelector{Divisor: resource.MustParse("0")},
		&corev1.ServicePort{}, &corev1.ServicePort{TargetPort: intstr.FromInt32(1)}, &corev1.ServicePort{TargetPort: intstr.FromString("1")},
		corev1.ResourceList{"cpu": resource.MustParse("1")}, corev1.ResourceList{"cpu": resource.MustParse("1m")},
		map[string]string{"a": "1", "b": "2"}, map[string]string{"a": "2", "b": "1"}, []string{"a", "b"}, []string{"b", "a"},
	} {
		sum := fingerprint(t, object{"v": v})
		earlier, collides := seen[sum]
		assert.False(t, collides, "values %d and %d", earlier, i)
		seen[sum] = i
	}
}

func TestAnOmittedValueCountsOnlyByBeingThere(t *testing.T) {
	omit := [][]string{{"v", "password", "below"}, {"w"}, {"v", "password"}, {"v", "a"}}
	for name, with := range map[string]func(key, value string) any{
		"unstructured": func(key, value string) any { return object{key: value} },
		"strings":      func(key, value string) any { return map[string]string{key: value} },
		"bytes":        func(key, value string) any { return map[string][]byte{key: []byte(value)} },
		"pointers":     func(key, value string) any { return map[string]*string{key: &value} },
		"raw": func(key, value string) any {
			return runtime.RawExtension{Raw: fmt.Appendf(nil, "{%q: %q}", key, value)}
		},
	} {
		of := func(key, value string) uint64 { return fingerprint(t, object{"v": with(key, value)}, omit...) }
		assert.Equal(t, of("password", "1"), of("password", "2"), name)
		assert.NotEqual(t, of("password", "1"), of("a", "1"), name)
		assert.NotEqual(t, of("user", "1"), of("user", "2"), name)
		assert.Equal(t, jsonval.Hash(object{"v": object{}}), jsonval.HashStored(object{"v": with("password", "1")}, omit), name)
	}
	assert.NotEqual(t, fingerprint(t, object{"w": nil}, omit...), fingerprint(t, object{"w": "1"}, omit...))
	assert.NotEqual(t, fingerprint(t, map[string]*string{"w": nil}, omit...), fingerprint(t, map[string]*string{"w": new(string)}, omit...))
	assert.NotEqual(t, fingerprint(t, object{"v": []any{object{"a": "1"}}}, omit...), fingerprint(t, object{"v": []any{object{"a": "2"}}}, omit...))
	assert.Equal(t, []string{"w"}, omit[1], "the caller's paths keep their order")

	scaled := func(replicas *int32) uint64 {
		return fingerprint(t, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: replicas, Paused: true}}, []string{"spec", "replicas"})
	}
	assert.Equal(t, scaled(ptr.To[int32](0)), scaled(ptr.To[int32](2)))
	assert.NotEqual(t, scaled(nil), scaled(ptr.To[int32](2)))
}

func TestWhatCannotBeConvertedHasNoFingerprint(t *testing.T) {
	type chain struct{ Next *chain }
	ring, loop := &chain{}, object{}
	ring.Next, loop["again"] = ring, loop
	var bomb any = "x"
	for range 100 {
		bomb = []any{bomb, bomb}
	}
	for i, v := range []any{ring, loop, bomb, math.NaN(), func() {}, uint64(math.MaxUint64), strings.Repeat("x", limits.ObjectBytes)} {
		_, ok := jsonval.Fingerprint(object{"v": v}, nil)
		assert.False(t, ok, i)
		_, err := jsonval.FromBuilt(object{"v": v})
		assert.Error(t, err, i)
	}
	assert.NotEqual(t, jsonval.HashStored(loop, nil), jsonval.HashStored(loop, nil), "it must not pass as unchanged")
}

func TestHashingChangesNothing(t *testing.T) {
	// A quantity caches its text when it is printed, and the object may be the informer's.
	build := func() *corev1.ResourceFieldSelector {
		return &corev1.ResourceFieldSelector{Divisor: *resource.NewQuantity(1024, resource.BinarySI)}
	}
	obj := build()
	fingerprint(t, obj)
	jsonval.HashStored(obj, nil)
	assert.Equal(t, build(), obj)
}

func TestHashManagedFieldsFollowsOwnersAndNotTheStatus(t *testing.T) {
	owning := func(text string) *metav1.FieldsV1 {
		var fields metav1.FieldsV1
		require.NoError(t, fields.UnmarshalJSON([]byte(text)))
		return &fields
	}
	type entries = []metav1.ManagedFieldsEntry
	after := func(edit func(entries) entries) uint64 {
		live := liveDeployment(t)
		live.ManagedFields = edit(live.ManagedFields)
		sum := jsonval.HashManagedFields(live)
		require.Equal(t, sum, jsonval.HashManagedFields(viaJSON(t, live)))
		return sum
	}
	before := after(func(e entries) entries { return e })
	for name, edit := range map[string]func(entries) entries{
		"order": func(e entries) entries { return entries{e[1], e[0]} },
		"time":  func(e entries) entries { e[0].Time = ptr.To(metav1.Now()); return e },
		"a status owner": func(e entries) entries {
			return append(e, metav1.ManagedFieldsEntry{FieldsV1: owning(`{"f:status":{}}`)})
		},
		"status fields": func(e entries) entries {
			e[1].FieldsV1 = owning(`{"f:status":{"f:a":{}}, "f:metadata":{"f:annotations":{"f:deployment.kubernetes.io/revision":{},".":{}}}}`)
			return e
		},
	} {
		assert.Equal(t, before, after(edit), name)
	}
	for name, edit := range map[string]func(entries) entries{
		"manager":    func(e entries) entries { e[0].Manager = "other"; return e },
		"operation":  func(e entries) entries { e[0].Operation = metav1.ManagedFieldsOperationUpdate; return e },
		"apiVersion": func(e entries) entries { e[0].APIVersion = "apps/v2"; return e },
		"swapped":    func(e entries) entries { e[0].FieldsV1, e[1].FieldsV1 = e[1].FieldsV1, e[0].FieldsV1; return e },
		"one goes":   func(e entries) entries { return e[:1] },
		"spec.status": func(e entries) entries {
			return append(e, metav1.ManagedFieldsEntry{FieldsV1: owning(`{"f:spec":{"f:status":{}}}`)})
		},
	} {
		assert.NotEqual(t, before, after(edit), name)
	}
	assert.Zero(t, after(func(entries) entries { return nil }))
}

func BenchmarkDeployment(b *testing.B) {
	live := liveDeployment(b)
	desired := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: live.Name, Namespace: live.Namespace, Labels: live.Labels}, Spec: live.Spec}
	desiredJSON, liveJSON := viaJSON(b, desired), viaJSON(b, live)
	omit := [][]string{{"metadata", "managedFields"}, {"metadata", "resourceVersion"}, {"status"}}
	for _, bench := range []struct {
		name string
		run  func()
	}{
		{"Fingerprint/typed", func() { jsonval.Fingerprint(desired, nil) }},
		{"Fingerprint/unstructured", func() { jsonval.Fingerprint(desiredJSON, nil) }},
		{"HashStored/typed", func() { jsonval.HashStored(live, omit) }},
		{"HashStored/unstructured", func() { jsonval.HashStored(liveJSON, omit) }},
		{"HashManagedFields/typed", func() { jsonval.HashManagedFields(live) }},
		{"HashManagedFields/unstructured", func() { jsonval.HashManagedFields(liveJSON) }},
		{"FromBuilt", func() { _, _ = jsonval.FromBuilt(desired) }},
		{"FromStored", func() { _, _ = jsonval.FromStored(live) }},
		{"DeepCopy", func() { live.DeepCopy() }},
	} {
		b.Run(bench.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				bench.run()
			}
		})
	}
}

func BenchmarkManyOmittedPaths(b *testing.B) {
	large := &corev1.ConfigMap{Data: map[string]string{}}
	var omit [][]string
	for i := range 10_000 {
		key := fmt.Sprint("key-", i)
		large.Data[key] = "1"
		if i%10 == 0 {
			omit = append(omit, []string{"data", key})
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		jsonval.Fingerprint(large, omit)
	}
}
