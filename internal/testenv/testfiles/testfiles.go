// Package testfiles finds the files that tests read, from a package at any depth. It is apart from
// testenv, so that a test which needs no server does not link controller-runtime.
package testfiles

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
)

const outsideVar = "KCONVERGE_TEST_DATA"

// T is the part of a test that this package needs.
type T interface {
	require.TestingT
	Helper()
	Skipf(format string, args ...any)
}

// InModule returns the path of a file whose name is given from the root of the module.
func InModule(t require.TestingT, name string) string {
	dir, err := os.Getwd()
	require.NoError(t, err)
	for {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, name)
		}
		parent := filepath.Dir(dir)
		require.NotEqual(t, dir, parent, "the working directory is in no module")
		dir = parent
	}
}

// Outside returns the sorted paths that match a pattern among the data that is other people's work,
// and so not in the repository. It skips the test if there are none.
func Outside(t T, pattern string) []string {
	t.Helper()
	dir := os.Getenv(outsideVar)
	if dir == "" {
		dir = InModule(t, "../shared")
	} else {
		require.True(t, filepath.IsAbs(dir), "%s must be an absolute path, since each package has its own working directory", outsideVar)
		require.DirExists(t, dir, outsideVar)
	}
	// The pattern is matched below dir, whose own name may hold any character.
	names, err := fs.Glob(os.DirFS(dir), pattern)
	require.NoError(t, err)
	if len(names) == 0 {
		t.Skipf("no outside data: %s has no %s; CONTRIBUTING.md says how to supply it", dir, pattern)
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// Corpus returns the public install manifests. There is a directory for each project, and in it a file
// for each release.
func Corpus(t T) []string {
	t.Helper()
	return Outside(t, "corpus/*/*.yaml")
}
