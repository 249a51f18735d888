package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func widgetNamed(name string) string {
	return "apiVersion: v1\nkind: Widget\nmetadata: {name: " + name + "}\n"
}

func TestDirectoriesFilesAndStdinAreReadInOrder(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"b.yaml": widgetNamed("b"), "a.yml": widgetNamed("a"), "README.md": "broken"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	objects, err := readInputs([]string{dir, t.TempDir(), "-", filepath.Join(dir, "b.yaml")}, strings.NewReader(widgetNamed("c")))
	require.NoError(t, err)
	var names []string
	for _, obj := range objects {
		names = append(names, obj.GetName())
	}
	assert.Equal(t, []string{"a", "b", "c", "b"}, names)

	require.NoError(t, os.Symlink("absent", filepath.Join(dir, "link.yaml")))
	_, err = readInputs([]string{dir, "-"}, strings.NewReader(widgetNamed("c")))
	require.ErrorContains(t, err, "link.yaml")
}

func TestNoInputIsAnError(t *testing.T) {
	_, err := readInputs([]string{t.TempDir()}, nil)
	require.ErrorContains(t, err, "found no object")
	_, err = readInputs([]string{filepath.Join(t.TempDir(), "absent.yaml")}, nil)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestTwoDifferentManifestsOfOneObject(t *testing.T) {
	text := strings.Join([]string{widgetNamed("a"), widgetNamed("a"), widgetNamed("a, namespace: web")}, "---\n")
	objects, err := readInputs([]string{"-"}, strings.NewReader(text))
	require.NoError(t, err)
	_, err = distinct(objects, "default")
	require.NoError(t, err)
	_, err = distinct(objects, "web")
	require.ErrorContains(t, err, "object 3: Widget a is also defined, differently, in standard input, object 2")
}
