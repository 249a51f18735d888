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

func viaJSON(t testing.TB, v any) (obj map[string]any) {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	require.NoError(t, utiljson.Unmarshal(text, &obj))
	return obj
}

// newFiller fills API objects with random values that have a JSON form.
func newFiller(t *testing.T) *randfill.Filler {
	return fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs).Funcs(
		func(v *intstr.IntOrString, c randfill.Continue) {
			*v = intstr.Parse([]string{"0", "7", "http"}[c.Intn(3)])
		},
		func(v *[]byte, c randfill.Continue) { *v = []byte(c.String(0)) },
		func(v *metav1.FieldsV1, _ randfill.Continue) {
			require.NoError(t, v.UnmarshalJSON([]byte(`{"f:a":{".":{},"k:{\"name\":\"\u003c\"}":{}}}`)))
		},
	)
}

func TestFromStoredAgreesWithJSON(t *testing.T) {
	filler := newFiller(t)
	for range 50 {
		for _, obj := range []runtime.Object{&appsv1.StatefulSet{}, &corev1.Service{}, &corev1.ConfigMap{}} {
			filler.Fill(obj)
			got, err := jsonval.FromStored(obj)
			require.NoError(t, err)
			require.Equal(t, viaJSON(t, obj), got)
			require.Equal(t, jsonval.Hash(got), jsonval.HashStored(obj, nil))
			require.Equal(t, jsonval.Hash(got), jsonval.HashStored(got, nil))
			require.Equal(t, jsonval.HashManagedFields(got), jsonval.HashManagedFields(obj))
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
	Number   json.Number          `json:"number"`
	Data     map[string][]byte    `json:"data"`
}

func TestFromStoredReadsEveryTag(t *testing.T) {
	for _, s := range []sample{{}, {
		Inner: &Inner{"hidden", "shown"}, Shared: "outer", Untagged: 1, Skipped: "x", Quoted: 7, Single: 0.1, ByNumber: map[int]string{1: "a"},
		When: time.Unix(1, 0).UTC(), Raw: runtime.RawExtension{Raw: []byte(`{"big": 9007199254740993}`)}, Any: []string{"a"},
		Number: "5", Data: map[string][]byte{"a": {0xff}},
	}} {
		got, err := jsonval.FromStored(&s)
		require.NoError(t, err)
		assert.Equal(t, viaJSON(t, s), got)
		assert.Equal(t, jsonval.Hash(got), jsonval.HashStored(&s, nil))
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

func TestManagedFieldsAreReadAsJSON(t *testing.T) {
	for _, text := range []string{
		`{}`, `{"f:a":{},"f:b":{".":{}}}`, `{"k:{\"name\":\"a\\\\\"}":{}}`, `{"\u00e9\ud83d\ude00\/\n":{}}`, `{ "a" : {} } `,
		`{"a":1}`, `{"a":null}`, `{"a":{},}`, `{"a":{}}x`, `{"a"`, `{"a\`, `{"a":{},"a":{"b":{}}}`,
	} {
		var fields metav1.FieldsV1
		require.NoError(t, fields.UnmarshalJSON([]byte(text)))
		got, err := jsonval.FromStored(map[string]any{"fields": &fields})
		var want any
		if utiljson.Unmarshal([]byte(text), &want) != nil {
			assert.Error(t, err, text)
		} else {
			assert.Equal(t, want, got["fields"], text)
		}
	}
}
