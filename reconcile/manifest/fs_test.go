package manifest_test

import (
	"io/fs"
	"path"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/reconcile/manifest"
)

func sampleFiles() fstest.MapFS {
	named := func(name string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(`{"apiVersion": "v1", "kind": "Widget", "metadata": {"name": "` + name + `"}}`)}
	}
	broken := &fstest.MapFile{Data: []byte("broken")}
	return fstest.MapFS{
		"top.yaml": named("top"), ".hidden.yaml": named("hidden"), "plain": named("plain"),
		"dir/b.JSON": named("b"), "dir/a.yml": named("a"), "dir/empty.yaml": {}, "dir/sub.yaml/c.yaml": named("c"),
		"dir/README.md": broken, "dir/._a.yml": broken, "docs/README.md": broken,
	}
}

func TestReadFSFindsFilesInOrder(t *testing.T) {
	for patterns, want := range map[string]string{
		".":                      "top",
		"*.yaml":                 "top",
		".*.yaml plain":          "hidden plain",
		"dir":                    "a b",
		"./dir/":                 "a b",
		"dir/*.yml":              "a",
		"dir/*.yaml":             "c",
		"dir/b.JSON dir */*.yml": "b a",
		"dir/empty.yaml":         "",
	} {
		objects, err := manifest.ReadFS(sampleFiles(), strings.Fields(patterns)...)
		require.NoError(t, err, patterns)
		var names []string
		for _, obj := range objects {
			names = append(names, obj.GetName())
		}
		assert.Equal(t, want, strings.Join(names, " "), patterns)
	}
}

func TestReadFSGivesAllOrNothing(t *testing.T) {
	for patterns, want := range map[string]string{
		"":                  "no pattern",
		"dir absent/*.yaml": `pattern "absent/*.yaml": ` + fs.ErrNotExist.Error(),
		"dir docs":          `pattern "docs": ` + fs.ErrNotExist.Error(),
		"dir /top.yaml":     "from the root of the file system",
		"dir [":             path.ErrBadPattern.Error(),
		"dir docs/*":        "docs/README.md, document 1: this is no Kubernetes object",
	} {
		objects, err := manifest.ReadFS(sampleFiles(), strings.Fields(patterns)...)
		assert.ErrorContains(t, err, want)
		assert.Empty(t, objects, patterns)
	}
	_, err := manifest.ReadFS(nil, ".")
	assert.ErrorContains(t, err, "nil")
}
