package manifest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/kconverge/kconverge/examples/apply/internal/manifest"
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

func read(text string) ([]manifest.Object, error) {
	return manifest.Read([]string{"-"}, strings.NewReader(text))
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

func TestValuesMeanWhatTheyDoToKubectl(t *testing.T) {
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
		head + second:                          "put --- between two objects",
		next + "data: 'hunter2":                "document 2: line 8: found unexpected end of stream",
		next + "data:\n\ta: hunter2":           "document 2: line 9: found character that cannot start any token; look for a tab",
		next + "data: *hunter2":                "document 2: an alias names no anchor",
		next + "data: !hunter2":                "document 2: line 8: unknown tag",
		next + "data: !!hunter2":               "document 2: line 8: unknown tag",
		next + "data: !!int hunter2":           "document 2: a value does not fit",
		next + "data: {{ hunter2 }}":           "document 2: line 8: a key is a list or a map",
		next + "data: &hunter2 [*hunter2]":     "document 2: an anchor contains itself",
		next + "data: .inf":                    "document 2: a value such as .inf",
		next + aliasBomb():                     "document 2: document contains excessive aliasing",
		next + "data: hunter2\xe9\n":           "line 8 is not UTF-8",
		second + "---\nhunter2":                "document 2: this is no Kubernetes object",
		"kind: Secret\ndata: hunter2":          "document 1: apiVersion is missing",
		"apiVersion: v1\nkind: A\nmetadata: a": "document 1: metadata is no map",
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

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestABrokenJSONFileIsNotReadAsYAML(t *testing.T) {
	for text, want := range map[string]string{
		secondJS + "\n{\"a\": 1 // hunter2\n}": "a.json, document 2: line 4: invalid JSON",
		secondJS + `{"a": "hunter2`:            "a.json, document 2: the JSON ends too early",
	} {
		_, err := manifest.Read([]string{write(t, t.TempDir(), "a.json", text)}, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestDirectoriesFilesAndStdinAreReadInOrder(t *testing.T) {
	dir := t.TempDir()
	b, a := write(t, dir, "b.JSON", secondJS), write(t, dir, "a.yml", "---\n---\n"+first)
	write(t, dir, "c.yaml", "# nothing")
	for _, ignored := range []string{"README.md", "._a.yml", "sub.yaml/d.yaml"} {
		write(t, dir, ignored, "broken")
	}
	objects, err := manifest.Read([]string{dir, "-", b}, strings.NewReader(first))
	require.NoError(t, err)
	var sources []string
	for _, obj := range objects {
		sources = append(sources, obj.Source)
	}
	assert.Equal(t, []string{a + ", document 2", b + ", document 1", "standard input, document 1", b + ", document 1"}, sources)
}

func TestNoInputIsAnError(t *testing.T) {
	_, err := manifest.Read([]string{t.TempDir()}, nil)
	require.ErrorContains(t, err, "found no object")
	_, err = manifest.Read([]string{filepath.Join(t.TempDir(), "absent.yaml")}, nil)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestTwoDifferentManifestsOfOneObject(t *testing.T) {
	objects, err := read(head + "---\n" + head + "---\napiVersion: v1\nkind: Widget\nmetadata: {name: a, namespace: web}\nspec: 1")
	require.NoError(t, err)
	require.NoError(t, manifest.CheckDistinct(objects, "default"))
	require.ErrorContains(t, manifest.CheckDistinct(objects, "web"), "document 3: Widget a is also defined, differently, in standard input, document 2")
}
