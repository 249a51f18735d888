package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func fromYAML(t *testing.T, text string) (obj map[string]any) {
	t.Helper()
	asJSON, err := yaml.YAMLToJSON([]byte(text))
	require.NoError(t, err)
	require.NoError(t, utiljson.Unmarshal(asJSON, &obj))
	return obj
}

func TestTheLiveValueStandsWhereCopiesDiffer(t *testing.T) {
	for name, tc := range map[string]struct {
		copies     []string
		live, want string
	}{
		"steady":            {[]string{`a: new`, `a: new`}, `a: old`, `a: new`},
		"beside a steady":   {[]string{`{a: 1, b: new}`, `{a: 2, b: new}`}, `{a: 0, b: old}`, `{a: 0, b: new}`},
		"in the last alone": {[]string{`a: 1`, `a: 1`, `a: 2`}, `a: 0`, `a: 0`},
		"not live":          {[]string{`a: 1`, `a: 2`}, `b: 0`, `a: 1`},
		"a key":             {[]string{`{a: new, k1: p}`, `{a: new, k2: p}`}, `{a: old, k0: p}`, `{a: new, k0: p}`},
		"by position":       {[]string{`a: [new, 1]`, `a: [new, 2]`}, `a: [old, 0]`, `a: [new, 0]`},
		"by name": {
			[]string{`a: [{name: p, v: 1}]`, `a: [{name: p, v: 2}]`}, `a: [{name: q, v: 9}, {name: p, v: 0}]`, `a: [{name: p, v: 0}]`,
		},
		"by a name that repeats": {
			[]string{`a: [{name: p, v: 1}, {name: p, v: 5}]`, `a: [{name: p, v: 2}, {name: p, v: 5}]`},
			`a: [{name: p, v: 0}, {name: p, v: 4}]`, `a: [{name: p, v: 0}, {name: p, v: 5}]`,
		},
	} {
		var copies []any
		for _, text := range tc.copies {
			copies = append(copies, fromYAML(t, text))
		}
		assert.Equal(t, fromYAML(t, tc.want), liveWhereUnsteady(copies, fromYAML(t, tc.live)), name)
	}
}
