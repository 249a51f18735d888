package fields_test

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/limits"
)

// golden is a record as a release stored it. Entries are only ever added.
type golden struct {
	Manager, Key, Record string
	Fields               json.RawMessage
}

func goldens(t testing.TB) (all []golden) {
	text, err := os.ReadFile("testdata/records-v1.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &all))
	require.NotEmpty(t, all)
	return all
}

func TestRecordsOfVersion1AreReadWhole(t *testing.T) {
	for _, g := range goldens(t) {
		assert.Equal(t, g.Key, fields.RecordKey(g.Manager))
		set, err := fields.DecodeRecord(g.Record)
		require.NoError(t, err)
		text, err := set.ToJSON()
		require.NoError(t, err)
		assert.JSONEq(t, string(g.Fields), string(text))
	}
}

func TestEveryManagerGetsAValidKeyOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, manager := range []string{"a/b", "a-b", "a b", "_", "ü", strings.Repeat("a", 127) + "b", strings.Repeat("a", 128)} {
		key := fields.RecordKey(manager)
		assert.Empty(t, validation.IsQualifiedName(key))
		assert.True(t, fields.IsRecordKey(key))
		assert.False(t, seen[key])
		seen[key] = true
	}
	assert.False(t, fields.IsRecordKey("kconverge/note"))
}

func pack(text string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return "1:" + base64.StdEncoding.EncodeToString(packed.Bytes())
}

func TestBadRecordsAreNeverEmptyOnes(t *testing.T) {
	good := pack(`{"f:a":{}}`)
	for record, want := range map[string]string{
		"":                      "no version",
		"{}":                    "no version",
		"2:" + good[2:]:         "version 2",
		"1:":                    "damaged",
		"1:!":                   "damaged",
		good[:len(good)-4]:      "damaged",
		pack(`null`):            "not a set",
		pack(`{"f:a":1}`):       "not a set",
		pack(`{"x:a":{}}`):      "not a field, key or value",
		pack(`{"k:{\"a\"":{}}`): "not a field, key or value",

		pack(strings.Repeat(`{"f:a":`, 1000) + "{}" + strings.Repeat("}", 1000)): "nests deeper",
		pack(strings.Repeat(" ", 100<<20) + "{}"):                                "unpacks to more",
		"1:" + strings.Repeat("A", limits.AnnotationBytes):                       "longer than",
	} {
		_, err := fields.DecodeRecord(record)
		assert.ErrorContains(t, err, want)
	}
}

func TestARecordThatWouldNotFitIsRefused(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	var paths []fieldpath.Path
	for range 40_000 {
		paths = append(paths, fieldpath.MakePathOrDie("data", fmt.Sprint(random.Uint64())))
	}
	_, err := fields.EncodeRecord(fields.FromPaths(paths))
	assert.ErrorIs(t, err, fields.ErrRecordTooLarge)
}

// roundTrips requires that a set which was read can be stored and read again.
func roundTrips(t *testing.T, set *fieldpath.Set) {
	record, err := fields.EncodeRecord(set)
	require.NoError(t, err)
	again, err := fields.DecodeRecord(record)
	require.NoError(t, err)
	require.Equal(t, set.Size(), again.Size())
}

func FuzzRecord(f *testing.F) {
	for _, g := range goldens(f) {
		f.Add(g.Record)
		f.Add(string(g.Fields))
	}
	f.Fuzz(func(t *testing.T, text string) {
		// Mutating a compressed stream seldom gets past its checksum.
		for _, record := range []string{text, pack(text)} {
			if set, err := fields.DecodeRecord(record); err == nil {
				roundTrips(t, set)
			}
		}
	})
}
