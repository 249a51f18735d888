package merge_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/merge"
)

// The merge's rules are tested on a real server, through package reconcile. These tests cover what
// only this package's callers meet.

const widgetOpenAPI = `{"definitions": {"example.v1.Widget": {
	"x-kubernetes-group-version-kind": [{"group": "a.example", "version": "v1", "kind": "Widget"}],
	"type": "object",
	"properties": {"ports": {
		"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["protocol", "port"],
		"items": {"type": "object", "properties": {"port": {"type": "integer"}, "protocol": {"type": "string"}}}}}}}}`

var widgetVersion = schema.GroupVersion{Group: "a.example", Version: "v1"}

func widget(t testing.TB, fields string) map[string]any {
	return pathJSON(t, `{"apiVersion": "a.example/v1", "kind": "Widget", "metadata": {"name": "a"}, `+fields+`}`)
}

func TestThreeWayMergesCustomListsByTheirSchema(t *testing.T) {
	keyed, err := merge.ParseOpenAPI([]byte(widgetOpenAPI), widgetVersion)
	require.NoError(t, err)
	desired := widget(t, `"ports": [{"port": 53}]`)
	live := widget(t, `"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]`)

	merged, err := merge.ThreeWay(desired, live, merge.Options{FieldManager: "a", Schema: keyed})
	require.NoError(t, err)
	assert.Equal(t, live["ports"], merged["ports"])
	merged, err = merge.ThreeWay(desired, live, merge.Options{FieldManager: "a"})
	require.NoError(t, err)
	assert.Equal(t, desired["ports"], merged["ports"])
}

func TestThreeWaySharesNothingWithItsArguments(t *testing.T) {
	desired, live := widget(t, `"ours": {"a": 1}, "left": [{"a": 1}]`), widget(t, `"theirs": {"a": 1}, "left": [{"a": 2}]`)
	before := []map[string]any{runtime.DeepCopyJSON(desired), runtime.DeepCopyJSON(live)}
	merged, err := merge.ThreeWay(desired, live, merge.Options{FieldManager: "a", Ignore: []merge.Path{mustPath(t, "left[*].a"), {}}})
	require.NoError(t, err)
	assert.Equal(t, live["left"], merged["left"])
	mustPath(t, "[*][*]").Remove(merged)
	assert.Equal(t, before, []map[string]any{desired, live})
}

func TestBadArguments(t *testing.T) {
	pod := pathJSON(t, `{"apiVersion": "v1", "kind": "Pod", "spek": {}}`)
	opts := merge.Options{FieldManager: "a"}
	for want, call := range map[string]func() error{
		"FieldManager":     func() error { _, err := merge.ThreeWay(pod, nil, merge.Options{}); return err },
		"no apiVersion":    func() error { _, err := merge.ThreeWay(nil, nil, opts); return err },
		"two of one kind":  func() error { _, err := merge.ThreeWay(pod, widget(t, `"a": 1`), opts); return err },
		"`spek`":           func() error { _, err := merge.ThreeWay(pod, nil, opts); return err },
		"no kind; set":     func() error { _, err := merge.Diff(pod, nil, merge.Schema{}); return err },
		"has no kind of":   func() error { _, err := merge.ParseOpenAPI([]byte(`{}`), widgetVersion); return err },
		"OpenAPI document": func() error { _, err := merge.ParseOpenAPI([]byte(`[`), widgetVersion); return err },
	} {
		assert.ErrorContains(t, call(), want)
	}
}

func FuzzManagedFields(f *testing.F) {
	for _, seed := range []string{
		`[{"manager": "a", "operation": "Apply", "fieldsV1": {"f:spec": {"f:ports": {"k:{\"port\":1,\"protocol\":\"TCP\"}": {".": {}}}}}}]`,
		`[{"manager": "b", "fieldsV1": {"f:spec": {"f:ports": {"i:0": {}, "v:[{}]": {}, "k:{}": {}}}}}, null, 1]`,
		`[{"fieldsV1": {"f:spec": 1}}]`, `[{"fieldsV1": {"k:": {}}}]`, `[{"fieldsV1": {"": {}}}]`, `{}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var entries any
		if json.Unmarshal([]byte(text), &entries) != nil {
			return
		}
		desired := pathJSON(t, `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"ports": [{"port": 2}]}}`)
		live := pathJSON(t, `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "spec": {"ports": [{"port": 1, "protocol": "TCP"}]}}`)
		live["metadata"].(map[string]any)["managedFields"] = entries
		merged, err := merge.ThreeWay(desired, live, merge.Options{FieldManager: "a"})
		if err != nil {
			require.ErrorContains(t, err, "managedFields")
			return
		}
		require.Len(t, mustPath(t, "spec.ports[port=2]").Get(merged), 1)
		changes, err := merge.Diff(live, merged, merge.Schema{})
		require.NoError(t, err)
		require.NotEmpty(t, changes)
	})
}

func TestThreeWayFindsListKeysInManagedFields(t *testing.T) {
	live := widget(t, `"ports": [{"port": 53}]`)
	live["metadata"] = pathJSON(t, `{"name": "a", "managedFields": [
		{"manager": "other", "operation": "Apply", "fieldsV1": {"f:ports": {"k:{\"port\":53}": {".": {}, "f:port": {}}}}}]}`)
	merged, err := merge.ThreeWay(widget(t, `"ports": [{"port": 80}]`), live, merge.Options{FieldManager: "a"})
	require.NoError(t, err)
	assert.Equal(t, widget(t, `"ports": [{"port": 53}, {"port": 80}]`)["ports"], merged["ports"])
}
