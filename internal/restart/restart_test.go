package restart

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

type object = map[string]any

var (
	deployment = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	settings   = kinds.Reference{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
	web        = object{"metadata": object{"namespace": "shop"}, "spec": object{"template": object{"spec": object{}}}}
)

// These values are in users' clusters. If one changes, an upgrade restarts their pods.
func TestVersion1(t *testing.T) {
	configMap := Digest(kinds.ConfigMap, object{"data": object{"b": "2", "a": ""}, "binaryData": object{"c": "eA=="}}, "uid")
	secret := Digest(kinds.Secret, object{"data": object{"password": "aHVudGVyMg=="}}, "uid")
	desired, _ := Workload{Kind: deployment, Desired: web, Live: web}.Stamp([]Source{
		{Reference: settings, Digest: configMap, Write: Edited},
		{Reference: kinds.Reference{Kind: "Secret", Namespace: "vault", Name: "keys"}, Digest: secret},
	})
	require.Equal(t, `1:{"ConfigMap/settings":"b11b8be1bac56645","Secret/vault/keys":"63f4faec27db9cbc"}`, jsonval.String(desired, digestsPath...))
	require.Equal(t, "1:f9607c7a986d9ccb", jsonval.String(desired, stampPath(deployment)...))
}

func TestDigestsOfOtherDataDiffer(t *testing.T) {
	seen := map[string]bool{}
	for _, source := range []object{
		{},
		{"data": object{"a": ""}},
		{"data": object{"a": "b"}},
		{"data": object{"ab": ""}},
		{"data": object{"a": "", "b": ""}},
		{"data": object{"a": "\ndata 1:b 0:"}},
		{"binaryData": object{"a": "Yg=="}},
	} {
		digest := Digest(kinds.ConfigMap, source, "")
		require.NotContains(t, seen, digest, source)
		seen[digest] = true
	}
}

func TestWhenTheStampChanges(t *testing.T) {
	stamped := jsonval.With(web, "live", stampPath(deployment)...)
	withOld := jsonval.With(stamped, `1:{"ConfigMap/settings":"old"}`, digestsPath...)
	naming := jsonval.With(stamped, []any{object{"configMap": object{"name": "settings", "optional": true}}}, "spec", "template", "spec", "volumes")
	for name, tc := range map[string]struct {
		live     object
		digest   string
		write    Write
		restarts bool
		stored   string
	}{
		"a new workload":              {nil, "new", Edited, false, "new"},
		"the same data":               {withOld, "old", Untouched, false, "old"},
		"an edit that is undone":      {withOld, "old", Edited, false, "old"},
		"other data":                  {withOld, "new", Untouched, true, "new"},
		"a source that is absent":     {withOld, "", Untouched, false, "old"},
		"a source that is added":      {stamped, "new", Untouched, false, "new"},
		"added and edited":            {stamped, "new", Edited, true, "new"},
		"added and created":           {stamped, "new", Created, false, "new"},
		"created for pods that wait":  {naming, "new", Created, true, "new"},
		"added, and not yet in place": {stamped, "", Untouched, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := Workload{Kind: deployment, Desired: web, Live: tc.live}
			desired, causes := w.Stamp([]Source{{Reference: settings, Digest: tc.digest, Write: tc.write}})
			require.Equal(t, tc.restarts, len(causes) > 0)
			require.Equal(t, tc.restarts, jsonval.String(desired, stampPath(deployment)...) != w.LiveStamp())
			require.Equal(t, tc.stored, ReadDigests(jsonval.String(desired, digestsPath...))["ConfigMap/settings"])
		})
	}
}

func TestAManifestWithNoPlaceForTheStampStaysAsItIs(t *testing.T) {
	live := jsonval.With(web, "live", stampPath(deployment)...)
	for _, manifest := range []object{
		{"metadata": object{}},
		jsonval.With(web, "text", "spec", "template", "metadata"),
		jsonval.With(web, []any{}, "spec", "template", "metadata", "annotations"),
	} {
		desired, _ := Workload{Kind: deployment, Desired: manifest, Live: live}.Stamp(nil)
		require.Equal(t, manifest, desired)
	}
}

func TestIsDataPath(t *testing.T) {
	for path, isData := range map[string]bool{
		"data": true, "data.a": true, `data["a.b"]`: true, "binaryData.a": true, "metadata.labels.data": false, "database": false, "": false,
	} {
		require.Equal(t, isData, IsDataPath(path), path)
	}
}
