package engine

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Normalize removes from a desired object, in place, what a manifest cannot ask for: status,
// server-set metadata, records, and the other values that `kubectl get -o yaml` exports. It also moves
// a Secret's stringData into data. It needs no schema.
func Normalize(kind schema.GroupKind, obj map[string]any) error {
	delete(obj, "status")
	meta := jsonval.Map(obj, "metadata")
	if jsonval.String(meta, "uid") != "" {
		dropGenerated(kind, obj)
	}
	for _, name := range kinds.ServerMetadata {
		delete(meta, name)
	}
	delete(jsonval.Map(meta, "labels"), fields.LabelKey)
	counter := kinds.Counter(kind)
	maps.DeleteFunc(jsonval.Map(meta, "annotations"), func(key string, _ any) bool {
		isCounter := key == counter && key != ""
		isOurBookkeeping := key == fields.MarkerKey || key == fields.RecreateKey || key == kinds.OfferKey || fields.IsRecordKey(key)
		return key == kinds.LastApplied || isCounter || isOurBookkeeping
	})
	if kind == kinds.Secret {
		return foldStringData(obj)
	}
	return nil
}

// StoredPaths returns paths as the server stores them. In a Secret, a key of stringData is that key of
// data, and all of stringData is the keys that the manifest states there. manifest returns the object
// as it was before [Normalize], and is called only for those.
func StoredPaths(kind schema.GroupKind, paths []objpath.Path, manifest func() map[string]any) []objpath.Path {
	if kind != kinds.Secret {
		return paths
	}
	var stored []objpath.Path
	for _, path := range paths {
		if text := path.String(); text != "stringData" && text != "stringData[*]" {
			stored = append(stored, path.WithFirstField("stringData", "data"))
			continue
		}
		for _, key := range slices.Sorted(maps.Keys(jsonval.Map(manifest(), "stringData"))) {
			stored = append(stored, objpath.OfFields("data", key))
		}
	}
	return stored
}

// storedFields is StoredPaths for a set. The server counts a key that was applied as stringData under
// that name, though it stores it under data.
func storedFields(kind schema.GroupKind, set *fieldpath.Set) *fieldpath.Set {
	if kind != kinds.Secret || !fields.Top(set).Field("stringData").Below() {
		return set
	}
	stringData, data := fieldPath("stringData"), fieldPath("data")
	stored := &fieldpath.Set{}
	*stored.Children.Descend(data[0]) = *set.WithPrefix(stringData[0])
	return fields.Outside(set, fieldpath.NewSet(stringData)).Union(stored)
}

// dropGenerated removes the values that the server generated from the uid, such as a Job's selector.
func dropGenerated(kind schema.GroupKind, exported map[string]any) {
	for _, rule := range kinds.Keeps(kind, nil, exported, nil) {
		if rule.Generated {
			for _, path := range rule.Paths {
				path.Remove(exported)
			}
		}
	}
}

// foldStringData moves stringData into data, as the server would. If we left that to the server, the
// keys would be owned as stringData but stored as data, and neither pruned nor repaired.
// See https://github.com/kubernetes/kubernetes/issues/108008
func foldStringData(secret map[string]any) error {
	for _, name := range []string{"stringData", "data"} {
		if _, isMap := secret[name].(map[string]any); !isMap && secret[name] != nil {
			return fmt.Errorf("`%s` is %s, but must be a map; give each value a key", name, jsonval.Describe(secret[name]))
		}
	}
	plain, data := jsonval.Map(secret, "stringData"), jsonval.Map(secret, "data")
	delete(secret, "stringData")
	for _, key := range slices.Sorted(maps.Keys(plain)) {
		text, isText := jsonval.Text(plain[key])
		if !isText && plain[key] != nil {
			return fmt.Errorf("`stringData[%q]` is %s, but must be a string; quote it", key, jsonval.Describe(plain[key]))
		}
		if data == nil {
			data = map[string]any{}
			secret["data"] = data
		}
		if isText {
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		} else if data[key] == nil {
			// The null moves too, so that it is dropped with a warning like any other.
			data[key] = nil
		}
	}
	return nil
}
