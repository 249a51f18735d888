package merge_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/merge"
)

// pathSpellings maps the ways to write a path to its canonical one.
var pathSpellings = map[string]string{
	`self.spec.replicas`:        `spec.replicas`,
	` spec.replicas `:           `spec.replicas`,
	`.spec.replicas`:            `spec.replicas`,
	`self["spec"]['replicas']`:  `spec.replicas`,
	`selfie.self`:               `selfie.self`,
	`self.self.a`:               `["self"].a`,
	`data.log-level`:            `data.log-level`,
	`data["0"]`:                 `data.0`,
	`data.["a.b"]`:              `data["a.b"]`,
	`data[""]`:                  `data[""]`,
	`data["*"]`:                 `data["*"]`,
	`labels['a.b/c~d']`:         `labels["a.b/c~d"]`,
	`data['it\'s "x"]']`:        `data["it's \"x\"]"]`,
	"data['\x1b[2J\u202e\xff']": `data["\x1b[2J\u202e\xff"]`,
	`data["größe"]`:             `data["größe"]`,
	`a[02][*].b`:                `a[2][*].b`,
	`a[ name = 'web' ]`:         `a[name="web"]`,
	`a[name=web]`:               `a[name="web"]`,
	`a[name=""]`:                `a[name=""]`,
	`a[port="80"]`:              `a[port=80]`,
	`a[on=true]`:                `a[on=true]`,
	`a["x.y"="1,2"]`:            `a["x.y"="1,2"]`,
	`spec.ports[port=53, protocol='TCP'].url`: `spec.ports[port=53,protocol="TCP"].url`,
}

// pathFaults maps broken paths to what their error says.
var pathFaults = map[string]string{
	``:                    "position 1: it names no field",
	`self`:                "position 5: it names no field",
	`spec.`:               "position 6: expected a field name",
	`spec..a`:             "position 6: expected a field name",
	`spec.*`:              "every item as [*]",
	`labels.a.io/b`:       `position 12: expected . or [; write a key that has other characters as in labels["a.b/c"]`,
	`/spec/replicas`:      "position 1: expected . or [",
	`a b`:                 "position 2",
	`a[`:                  "position 3: expected a quoted key",
	`a[]`:                 "position 3: expected a quoted key",
	`a[key]`:              "position 3: expected a quoted key",
	`a[-1]`:               "position 3: expected a quoted key, an index from 0",
	`a[99999999999999]`:   "position 3",
	`a[1`:                 "position 4: expected ]",
	`a["größe]`:           "position 10: the quote is never closed",
	`a["\q"]`:             "position 4: unknown escape",
	`a[name=]`:            "position 8: expected a value",
	`a[name=="web"]`:      "position 8: expected a value after one =",
	`a[name="web",]`:      "position 14: expected a field and its value",
	"a\x1b[2J":            "`a\\x1b[2J`, position 2",
	`a[?(@.name=="web")]`: `[name="web"]`,
}

func mustPath(t testing.TB, text string) merge.Path {
	t.Helper()
	path, err := merge.ParsePath(text)
	require.NoError(t, err)
	return path
}

func TestPathSpellings(t *testing.T) {
	for text, want := range pathSpellings {
		assert.Equal(t, want, mustPath(t, text).String())
	}
}

func TestPathFaults(t *testing.T) {
	for text, want := range pathFaults {
		_, err := merge.ParsePath(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestPathLimits(t *testing.T) {
	steps := strings.Repeat(".a", limits.PathSteps)
	long := strings.Repeat("a", limits.PathBytes)
	list := strings.Repeat("a,", limits.Paths)
	for within, past := range map[string]string{
		steps:  steps + ".a",
		long:   long + "a",
		list:   list + "a",
		"a[0]": "a['" + strings.Repeat("\x00", limits.PathBytes/2) + "']",
	} {
		_, err := merge.ParsePaths(within)
		require.NoError(t, err)
		_, err = merge.ParsePaths(past)
		assert.ErrorContains(t, err, "the limit of")
	}
}

func TestPathListsSplitOutsideQuotesAndBrackets(t *testing.T) {
	paths, err := merge.ParsePaths("a, b['x,]\\'\"y']\r\n\n c[port=53,\n protocol=\"TCP\"].d,,\n")
	require.NoError(t, err)
	assert.Equal(t, []merge.Path{
		mustPath(t, "a"), mustPath(t, `b["x,]'\"y"]`), mustPath(t, `c[port=53,protocol="TCP"].d`),
	}, paths)

	_, err = merge.ParsePaths("a, b..c, d")
	assert.ErrorContains(t, err, "path `b..c`, position 3")
}

func TestPathOverlaps(t *testing.T) {
	for _, tc := range []struct {
		a, b string
		want bool
	}{
		{"a.b", "a.b", true},
		{"a", "a.b", true},
		{"[*].b", "a.b", true},
		{"a[0]", "a[name=x]", true},
		{"a[name=x]", "a[port=1]", true},
		{"a[name=x]", "a[name=y]", false},
		{"a[0]", "a[1]", false},
		{"a[0]", "a.b", false},
		{"a.b", "a.c", false},
		{"a[*].b", "a[*].c", false},
	} {
		a, b := mustPath(t, tc.a), mustPath(t, tc.b)
		assert.Equal(t, tc.want, a.Overlaps(b), "%s, %s", a, b)
		assert.Equal(t, tc.want, b.Overlaps(a), "%s, %s", b, a)
		assert.False(t, a.Overlaps(merge.Path{}))
	}
}

func FuzzParsePaths(f *testing.F) {
	for _, seeds := range []map[string]string{pathSpellings, pathFaults} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Add("list[*].name, map[*]\nlist[1]")
	f.Fuzz(func(t *testing.T, text string) {
		paths, err := merge.ParsePaths(text)
		if err != nil {
			require.Equal(t, printable.String(err.Error()), err.Error())
		}
		for _, path := range paths {
			require.Equal(t, printable.String(path.String()), path.String())
			again, err := merge.ParsePaths(path.String())
			require.NoError(t, err)
			require.Equal(t, []merge.Path{path}, again)

			obj := pathJSON(t, pathSample)
			if path.Set(obj, "x") != nil {
				require.Equal(t, pathJSON(t, pathSample), obj)
			}
			for _, value := range path.Get(obj) {
				require.Equal(t, "x", value)
			}
			path.Remove(obj)
		}
	})
}
