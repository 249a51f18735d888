package jsonval_test

import (
	"encoding/json"
	"math/rand"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/resource"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/randfill"

	"github.com/kconverge/kconverge/internal/jsonval"
)

func viaJSON(t *testing.T, v any) (obj map[string]any) {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	require.NoError(t, utiljson.Unmarshal(text, &obj))
	return obj
}

func TestFromStoredAgreesWithJSON(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).Funcs(
		func(v *intstr.IntOrString, c randfill.Continue) {
			*v = intstr.Parse([]string{"0", "7", "http"}[c.Intn(3)])
		},
		func(v *[]byte, c randfill.Continue) { *v = []byte(c.String(0)) },
		func(v *metav1.FieldsV1, _ randfill.Continue) {
			require.NoError(t, v.UnmarshalJSON([]byte(`{"f:a":{".":{},"k:{\"name\":\"\u003c\"}":{}}}`)))
		},
	)
	for range 50 {
		for _, obj := range []runtime.Object{&appsv1.StatefulSet{}, &corev1.Service{}, &corev1.ConfigMap{}} {
			filler.Fill(obj)
			got, err := jsonval.FromStored(obj)
			require.NoError(t, err)
			require.Equal(t, viaJSON(t, obj), got)
		}
	}
}

type Inner struct {
	Hidden string `json:"shared"`
	Shown  string `json:"shown"`
}

type sample struct {
	*Inner
	Shared   string `json:"shared"`
	Untagged uint8
	Skipped  string               `json:"-"`
	Quoted   int64                `json:"quoted,string"`
	Single   float32              `json:"single"`
	ByNumber map[int]string       `json:"byNumber"`
	When     time.Time            `json:"when,omitzero"`
	Raw      runtime.RawExtension `json:"raw"`
	Any      any                  `json:"any"`
}

func TestFromStoredReadsEveryTag(t *testing.T) {
	for _, s := range []sample{{}, {
		Inner: &Inner{"hidden", "shown"}, Shared: "outer", Untagged: 1, Skipped: "x", Quoted: 7, Single: 0.1, ByNumber: map[int]string{1: "a"},
		When: time.Unix(1, 0).UTC(), Raw: runtime.RawExtension{Raw: []byte(`{"big": 9007199254740993}`)}, Any: []string{"a"},
	}} {
		got, err := jsonval.FromStored(&s)
		require.NoError(t, err)
		assert.Equal(t, viaJSON(t, s), got)
	}
}

func TestFromBuiltGoesByTypeAndNotByValue(t *testing.T) {
	type explicit struct {
		Enabled bool `json:"enabled"`
	}
	got, err := jsonval.FromBuilt(&struct {
		Strategy   appsv1.DeploymentStrategy    `json:"strategy,omitempty"`
		TargetPort intstr.IntOrString           `json:"targetPort,omitempty"`
		Interval   metav1.Duration              `json:"interval,omitempty"`
		Divisor    resource.Quantity            `json:"divisor,omitempty"`
		Unset      *string                      `json:"unset"`
		Replicas   *int32                       `json:"replicas,omitempty"`
		MaxSurge   *intstr.IntOrString          `json:"maxSurge,omitempty"`
		EmptyDir   *corev1.EmptyDirVolumeSource `json:"emptyDir,omitempty"`
		Required   metav1.LabelSelector         `json:"required"`
		Nested     explicit                     `json:"nested,omitempty"`
		Limits     corev1.ResourceList          `json:"limits,omitempty"`
		Data       map[string][]byte            `json:"data,omitempty"`
	}{
		Replicas: ptr.To[int32](0), MaxSurge: &intstr.IntOrString{}, EmptyDir: &corev1.EmptyDirVolumeSource{},
		Limits: corev1.ResourceList{"cpu": {}}, Data: map[string][]byte{"empty": nil},
	})
	require.NoError(t, err)
	text, err := json.Marshal(got)
	require.NoError(t, err)
	assert.JSONEq(t, `{"replicas": 0, "maxSurge": 0, "emptyDir": {}, "required": {}, "nested": {"enabled": false},
		"limits": {"cpu": "0"}, "data": {"empty": ""}}`, string(text))
}

func TestFromBuiltStopsAtASharedSubtreeBomb(t *testing.T) {
	var v any = "x"
	for range 100 {
		v = []any{v, v}
	}
	_, err := jsonval.FromBuilt(map[string]any{"a": v})
	assert.ErrorContains(t, err, "larger than the limit")
}

func FuzzManagedFieldsReadAsJSON(f *testing.F) {
	for _, seed := range []string{
		`{}`, `{"f:a":{},"f:b":{".":{}}}`, `{"k:{\"name\":\"a\\\\\"}":{}}`, `{"\u00e9\ud83d\ude00\/\n":{}}`, `{ "a" : {} }`,
		`{"a":1}`, `{"a":{},}`, `{"a":{}}x`, `{"a"`, `{"a\`, `{"a":{},"a":{"b":{}}}`, "{\"\xff\":{}}", `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var entry metav1.FieldsV1
		var want any
		if entry.UnmarshalJSON(text) != nil || len(text) == 0 || len(text) > 300 || text[0] != '{' {
			return
		}
		got, err := jsonval.FromStored(map[string]any{"fields": &entry})
		if utiljson.Unmarshal(text, &want) != nil {
			require.Error(t, err)
			return
		}
		if err == nil {
			require.True(t, jsonval.Equal(want, got["fields"]), "%v", got)
		} else {
			require.ErrorContains(t, err, "nests deeper")
		}
	})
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
