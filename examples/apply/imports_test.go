package main

import (
	"go/build"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An example that imports an internal package would not compile in the module of someone who copies it.
func TestEveryExampleUsesThePublicAPIAlone(t *testing.T) {
	examples, err := os.ReadDir("..")
	require.NoError(t, err)
	for _, example := range examples {
		if !example.IsDir() {
			continue
		}
		pkg, err := build.ImportDir(filepath.Join("..", example.Name()), 0)
		require.NoError(t, err)
		for _, path := range pkg.Imports {
			assert.NotContains(t, path, "/internal/", example.Name())
		}
	}
}
