package manifest_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/testenv/testfiles"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

type object = map[string]any

const (
	head     = "apiVersion: v1\nkind: Widget\nmetadata: {name: a}\n"
	first    = head + "spec:\n  text: |\n    größe/😀\n    two\n  big: 9007199254740993\n"
	second   = "apiVersion: v1\nkind: Widget\nmetadata: {name: b}\n"
	clean    = first + "---\n" + second
	firstRaw = `"metadata": {"name": "a"}, "spec": {"text": "gr\u00f6ße\/\ud83d\ude00\ntwo\n", "big": 9007199254740993}}`
	firstJS  = `{"apiVersion": "v1", "kind": "Widget", ` + firstRaw
	secondJS = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"Widget\", \"metadata\": {\"name\": \"b\"}\n}"
)

func read(text string) ([]*unstructured.Unstructured, error) {
	return manifest.Read("standard input", strings.NewReader(text))
}

func contents(t *testing.T, text string) (all []object) {
	t.Helper()
	objects, err := read(text)
	require.NoError(t, err)
	for _, obj := range objects {
		all = append(all, obj.Object)
	}
	return all
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func item(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := []object{
		{"apiVersion": "v1", "kind": "Widget", "metadata": object{"name": "a"}, "spec": object{"text": "größe/😀\ntwo\n", "big": int64(9007199254740993)}},
		{"apiVersion": "v1", "kind": "Widget", "metadata": object{"name": "b"}},
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":           clean,
		"byte-order mark": "\ufeff" + clean,
		"joined files":    "\ufeff" + first + "\ufeff---\n\ufeff" + second,
		"CRLF":            crlf,
		"PowerShell":      utf16(t, unicode.LittleEndian, crlf),
		"UTF-16BE JSON":   utf16(t, unicode.BigEndian, firstJS+secondJS),
		"empty documents": "---\n---\n# nothing\n--- # a\n" + first + "...\n---\nnull\n---\n" + second + "---\n\n",
		"JSON stream":     "\ufeff" + firstJS + "\r\n" + secondJS,
		"JSON array":      "[" + firstJS + "," + secondJS + "]",
		"JSON among YAML": first + "---\n" + secondJS,
		"List":            "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ''}\nitems:\n" + item(first) + item(second),
		"empty List":      "kind: List\nitems: []\n---\nkind: RoleList\nitems:\n---\n" + clean,
		"typed list":      `{"apiVersion": "v1", "kind": "WidgetList", "items": [{` + firstRaw + `, {"metadata": {"name": "b"}}]}`,
		"nested List":     "kind: List\nitems:\n" + item("kind: List\nitems:\n"+item(first)) + item(second),
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, contents(t, text)) })
	}
}

func TestTagsKeysAndMerges(t *testing.T) {
	for text, want := range map[string]any{
		"[yes, Off, 'yes', !!str no]":           []any{true, false, "yes", "no"},
		"[0644, 0x10, 1e3, 0.5, ~]":             []any{int64(420), int64(16), int64(1000), 0.5, nil},
		"[2024-01-02, 2024-01-02T03:04:05Z]":    []any{"2024-01-02", "2024-01-02T03:04:05Z"},
		"{8080: a, on: b, 1.10: c}":             object{"8080": "a", "on": "b", "1.10": "c"},
		"[&k key, {*k : 1}]":                    []any{"key", object{"key": int64(1)}},
		"[&a {p: x, q: x}, {p: own, <<: *a}]":   []any{object{"p": "x", "q": "x"}, object{"p": "own", "q": "x"}},
		"[&a {p: a}, {<<: [*a, {p: b, q: b}]}]": []any{object{"p": "a"}, object{"p": "a", "q": "b"}},
	} {
		assert.Equal(t, want, contents(t, head+"spec: "+text)[0]["spec"], text)
	}
}

func TestANamedKindThatEndsInListIsAnObject(t *testing.T) {
	assert.Equal(t, "AllowList", contents(t, "apiVersion: a/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [x]")[0]["kind"])
}

func aliasBomb() string {
	text := "a0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

func TestBrokenFilesNameThePlaceAndQuoteNoValue(t *testing.T) {
	const next = second + "---\n" + head
	for text, want := range map[string]string{
		next + "data: {a: hunter2, a: hunter2}":   `document 2: line 8: mapping key "a" already defined at line 8`,
		next + "data: {1: hunter2, '1': hunter2}": `document 2: line 8: mapping key "1" already defined`,
		head + second:                      "put --- between two objects",
		next + "data: 'hunter2":            "document 2: line 8: found unexpected end of stream",
		next + "data:\n\ta: hunter2":       "document 2: line 9: found character that cannot start any token; look for a tab",
		next + "data: *hunter2":            "document 2: an alias names no anchor",
		next + "data: !hunter2":            "document 2: line 8: unknown tag",
		next + "data: !!hunter2":           "document 2: line 8: unknown tag",
		next + "data: !!int hunter2":       "document 2: a value does not fit",
		next + "data: {{ hunter2 }}":       "document 2: line 8: a key is a list or a map",
		next + "data: &hunter2 [*hunter2]": "document 2: an anchor contains itself",
		next + "data: .inf":                "document 2: a value such as .inf",
		next + aliasBomb():                 "document 2: excessive aliasing",
		next + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 70) + "]": "larger than the limit of 64 MiB",
		next + "data: hunter2\xe9\n":                                        "line 8 is not UTF-8",
		second + "---\nhunter2":                                             "document 2: this is no Kubernetes object",
		"kind: Secret\ndata: hunter2":                                       "document 1: apiVersion is missing",
		"apiVersion: v1\nkind: A\nmetadata: a":                              "document 1: metadata is no map",
		"kind: List\nitems:\n" + item(head) + "- {apiVersion: v1, kind: A}": "document 1, item 2: metadata.name is missing",
		"apiVersion: v1\nkind: A\nmetadata: {name: a, namespace: 1}":        "metadata.namespace is no string",
		secondJS + `{"data": {"a": "hunter2", "a": 1}}`:                     `document 2: duplicate field "data.a"`,
	} {
		objects, err := read(text)
		if assert.ErrorContains(t, err, want) {
			assert.Contains(t, err.Error(), "standard input")
			assert.NotContains(t, err.Error(), "hunter2")
		}
		assert.Empty(t, objects)
	}
}

func TestABrokenJSONFileIsNotReadAsYAML(t *testing.T) {
	for text, want := range map[string]string{
		secondJS + "\n\n\n{\"a\": 1 // hunter2\n}": "a.json, document 2: line 6: invalid JSON",
		secondJS + `{"a": "hunter2`:                "a.json, document 2: invalid JSON: it ends too early",
	} {
		_, err := manifest.Read("a.json", strings.NewReader(text))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestInputWithoutObjects(t *testing.T) {
	for _, text := range []string{"", "\ufeff", "\n", "# nothing", "---\n---", "null", "[]"} {
		assert.Empty(t, contents(t, text), text)
	}
}

// spaces is a stream that never ends.
type spaces struct{}

func (spaces) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte(" "), len(p))), nil }

func TestReadersThatFail(t *testing.T) {
	_, err := manifest.Read("endless", spaces{})
	require.ErrorContains(t, err, "endless: it is larger than the limit of 64 MiB")

	_, err = manifest.Read("none", nil)
	require.ErrorContains(t, err, "none: the reader is nil")

	objects, err := manifest.Read("cut", io.MultiReader(strings.NewReader(clean), iotest.ErrReader(io.ErrClosedPipe)))
	require.ErrorIs(t, err, io.ErrClosedPipe)
	assert.Empty(t, objects)
}

func manyKeys(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "  key%d: %s\n", i, []string{"a", "null", "{key0: 1}", "[1]"}[i%4])
	}
	return text.String()
}

func TestLargeMaps(t *testing.T) {
	text := head + "data: &all\n" + manyKeys(1000) + "again: *all\nmerged: {<<: *all, key999: own}\nalso:\n  <<: {first: 1}\n" + manyKeys(1000)
	assert.Equal(t, asKubectl(t, []byte(text)), contents(t, text))
	_, err := read(head + "data:\n" + manyKeys(1000) + "  key0: b")
	assert.ErrorContains(t, err, `"key0" already defined`)
}

func BenchmarkLargeMap(b *testing.B) {
	text := head + "data:\n" + manyKeys(50_000)
	for b.Loop() {
		if _, err := read(text); err != nil {
			b.Fatal(err)
		}
	}
}

func TestObjectsShareNothing(t *testing.T) {
	objects := contents(t, head+"spec: {a: &same {k: v}, b: *same}")
	spec := objects[0]["spec"].(object)
	clear(spec["a"].(object))
	assert.Equal(t, object{"k": "v"}, spec["b"])
}

// asKubectl decodes with the call that kubectl makes.
func asKubectl(t *testing.T, text []byte) (all []object) {
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for {
		var raw runtime.RawExtension
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		if len(raw.Raw) == 0 {
			continue
		}
		decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, raw.Raw)
		require.NoError(t, err)
		switch decoded := decoded.(type) {
		case *unstructured.Unstructured:
			all = append(all, decoded.Object)
		case *unstructured.UnstructuredList:
			for _, item := range decoded.Items {
				all = append(all, item.Object)
			}
		}
	}
}

func TestFilesGiveKubectlsObjects(t *testing.T) {
	compare := func(t *testing.T, names []string) {
		require.NotEmpty(t, names)
		for _, name := range names {
			text, err := os.ReadFile(name)
			require.NoError(t, err)
			assert.True(t, reflect.DeepEqual(asKubectl(t, text), contents(t, string(text))), name)
		}
	}
	own, err := filepath.Glob("testdata/addon/*")
	require.NoError(t, err)
	compare(t, own)
	t.Run("corpus", func(t *testing.T) { compare(t, testfiles.Corpus(t)) })
}

func TestValuesMeanWhatTheyDoToKubectl(t *testing.T) {
	for _, value := range strings.Fields(`yes Off y N 'yes' ~ Null 0644 0o17 089 0x10 0b11 1_000 +1 1e3 1.0 .5 1:30 18446744073709551615 2024-01-02 2024-01-02T03:04:05Z =`) {
		text := head + "spec: " + value
		assert.Equal(t, asKubectl(t, []byte(text)), contents(t, text), value)
	}
}

func TestWhereKubectlLosesData(t *testing.T) {
	for spec, want := range map[string]object{
		"{on: a}":                   {"on": "a"},
		"{1.10: a}":                 {"1.10": "a"},
		"{p: own, <<: {p: merged}}": {"p": "own"},
	} {
		text := head + "spec: " + spec
		assert.Equal(t, want, contents(t, text)[0]["spec"])
		assert.NotEqual(t, want, asKubectl(t, []byte(text))[0]["spec"])
	}
	assert.Len(t, asKubectl(t, []byte(head+second)), 1, "two objects without a separator")
	_, err := sigsyaml.YAMLToJSONStrict([]byte("{<<: {p: merged}, p: own}"))
	assert.Error(t, err, "its strict mode cannot tell an override from a repeated key")
}

func TestAFileWithoutAFinalNewlineMeansWhatItDoesToKubectl(t *testing.T) {
	for _, end := range []string{"|\n  a\n  b", ">\n  a\n  b", "|-\n  a", "|+\n  a", "|+\n  a\n", "|+\n  a\n  ", "|\r\n  a\r\n  b", "a"} {
		text := head + "text: " + end
		assert.Equal(t, asKubectl(t, []byte(text)), contents(t, text), "%q", end)
	}
}
