package fields_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/limits"
)

// dotted returns the set of paths that are written as in "a.b".
func dotted(paths ...string) *fieldpath.Set {
	set := &fieldpath.Set{}
	for _, text := range paths {
		var path fieldpath.Path
		for name := range strings.SplitSeq(text, ".") {
			path = append(path, fieldpath.PathElement{FieldName: &name})
		}
		set.Insert(path)
	}
	return set
}

func TestWithinAndOutsideSplitASet(t *testing.T) {
	set, roots := dotted("a", "a.x", "b", "b.x", "b.y.z", "c.x", "d"), dotted("a", "b.y", "c.y", "d.x", "e")
	require.Equal(t, dotted("a", "a.x", "b.y.z").String(), fields.Within(set, roots).String())
	require.Equal(t, dotted("b", "b.x", "c.x", "d").String(), fields.Outside(set, roots).String())
	require.True(t, fields.Within(set, roots).Equals(dotted("a", "a.x", "b.y.z")), "it has an empty branch")
}

func TestOtherRecordsAreReadWithinALimit(t *testing.T) {
	encode := func(set *fieldpath.Set) string {
		record, err := fields.EncodeRecord(set)
		require.NoError(t, err)
		return record
	}
	isOurs := func(key string) bool { return key == fields.RecordKey("us") }
	annotations := map[string]any{
		fields.RecordKey("us"): encode(dotted("a")), fields.RecordKey("them"): encode(dotted("b")),
		fields.RecordKey("later"): "9:later", "note": encode(dotted("c")),
	}
	records, err := fields.DecodeRecords(annotations, isOurs)
	require.NoError(t, err)
	require.Len(t, records, 1)
	require.True(t, records[fields.RecordKey("them")].Equals(dotted("b")))

	large := encode(dotted(strings.Repeat("a", limits.RecordBytes*3/4)))
	for _, manager := range []string{"a", "b", "c"} {
		annotations[fields.RecordKey(manager)] = large
	}
	_, err = fields.DecodeRecords(annotations, isOurs)
	require.ErrorContains(t, err, "no longer in use")
}
