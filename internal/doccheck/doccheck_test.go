package doccheck

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestTheDocs(t *testing.T) {
	for _, fault := range faults(t, os.DirFS("../..")) {
		t.Error(fault)
	}
}

func TestTheChecks(t *testing.T) {
	code := func(lines ...string) string { return "```go\n" + strings.Join(lines, "\n") + "\n```\n" }
	for name, tc := range map[string]struct {
		readme string
		sound  bool
	}{
		"an excerpt":               {code("one()", "  two()"), true},
		"an ellipsis":              {code("// ...", "one()", "// ...", "three()", "// ..."), true},
		"a gap with no ellipsis":   {code("one()", "three()"), false},
		"lines out of order":       {code("three()", "// ...", "one()"), false},
		"part of a line":           {code("one"), false},
		"lines of two files":       {code("one()", "// ...", "tested()"), false},
		"a test file":              {code("tested()"), true},
		"testdata":                 {code("data()"), false},
		"an ignored file":          {code("ignored()"), false},
		"a block in a list":        {"- item\n  ```go\n  four()\n  ```\n", false},
		"a block left open":        {"```go\nfour()\n", false},
		"another language":         {"```sh\n[a](gone.md)\n```\n", true},
		"YAML":                     {"```yaml\na:\n  a: 1\n---\nb: 2\n```\n", true},
		"YAML that is no map":      {"```yaml\na:1\n```\n", false},
		"a broken second document": {"```yaml\na: 1\n---\nb: 1\n  c: 2\n```\n", false},
		"sound links":              {"# Top\n[a](docs/a.md#the-x-field-1) [b](p) [c](#top) [d](https://example.com/x) `[e](gone)`", true},
		"a missing file":           {"[a](docs/gone.md)", false},
		"a missing heading":        {"[a](docs/a.md#gone)", false},
		"a missing own heading":    {"[a](#gone)", false},
		"a missing reference":      {"[a]: gone.md", false},
		"a link out of repository": {"[a](../README.md)", false},
	} {
		t.Run(name, func(t *testing.T) {
			found := faults(t, fstest.MapFS{
				"README.md":       {Data: []byte(tc.readme)},
				"docs/a.md":       {Data: []byte("# The `x` field\n[up](../README.md)\n## The x field\n")},
				"p/p.go":          {Data: []byte("package p\nfunc f() {\n\tone()\n\ttwo()\n\tthree()\n}\n")},
				"p/p_test.go":     {Data: []byte("package p\nfunc g() {\n\ttested()\n}\n")},
				"p/ignored.go":    {Data: []byte("//go:build ignore\n\npackage p\nfunc h() {\n\tignored()\n}\n")},
				"p/testdata/d.go": {Data: []byte("package d\nfunc f() {\n\tdata()\n}\n")},
			})
			if tc.sound {
				require.Empty(t, found)
				return
			}
			require.Len(t, found, 1)
			require.Contains(t, found[0], "README.md:")
		})
	}
}
