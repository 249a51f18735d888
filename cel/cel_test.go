package cel_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/cel"
)

type object = map[string]any

func sampleVars() cel.Vars {
	return cel.Vars{
		Self: object{
			"kind":     "Widget",
			"metadata": object{"creationTimestamp": "2024-01-01T00:00:00Z"},
			"data":     object{"d": "4", "b": "2", "a": "1", "c": "3"},
			"spec":     object{"big": int64(9007199254740993), "ratio": 0.5, "unset": nil, "list": []any{"x", "y"}, "cpu": int64(1)},
		},
		Desired:     object{"spec": object{"replicas": int64(3)}},
		Parent:      object{"metadata": object{"name": "owner"}},
		Now:         time.Date(2024, 1, 1, 0, 10, 0, 0, time.UTC),
		PathManaged: func() bool { return true },
	}
}

func compile(t testing.TB, expression string) *cel.Program {
	t.Helper()
	program, err := cel.Compile(expression)
	require.NoError(t, err, expression)
	return program
}

var truths = []string{
	"has(self.data.a) && !has(self.data.z) && 'a' in self.data",
	"desired.spec.replicas == 3 && desired.spec.replicas > 2.5 && desired.spec.replicas != '3'",
	"parent.metadata.name == 'owner' && composition.metadata.name == 'owner'",
	"composition.metadata.deletionTimestamp == null && !has(parent.metadata.deletionTimestamp)",
	"now - timestamp(self.metadata.creationTimestamp) == duration('10m') && now.getMinutes() == 10",
	"pathManagedByEno",
	"self.?absent.deep.orValue(7) == 7 && self.data[?'z'].or(self.data[?'a']).value() == '1'",
	"self.spec.big != 9007199254740992 && self.spec.unset == null",
	"'a,b'.split(',').join('-').upperAscii().replace('-', '+') == 'A+B' && '%d'.format([1]) == '1'",
	"self.data.a.matches('^[0-9]$') && matches('a', 'a') && self.kind.startsWith('Wid') && self.kind.contains('dg')",
	"[3, 1, 1].distinct().sort() == [1, 3] && lists.range(3).reverse()[0] == 2 && [[1], [2]].flatten().size() == 2",
	"['bb', 'a'].sortBy(s, size(s)) == ['a', 'bb'] && self.spec.list.first().value() == 'x'",
	"sets.contains(self.spec.list, ['y']) && 'x' in self.spec.list && 'abc'.indexOf('c') == 2",
	"string(base64.decode('aGk=')) == 'hi'",
	"self.data.all(k, int(self.data[k]) > 0) && self.spec.list.exists_one(s, s == 'x')",
	"(true ? self.data : self.spec).exists(k, k == 'a') && self['da' + 'ta'].exists(k, k == 'a')",
	"self.absent || true",
	"compareResourceQuantities('1Gi', '1024Mi') == 0 && compareResourceQuantities('500m', self.spec.cpu) == -1",
	"compareResourceQuantities('1Ei', '1E') == 1 && compareResourceQuantities(self.spec.ratio, '5e-1') == 0",
}

func TestConditions(t *testing.T) {
	for _, expression := range truths {
		for text, want := range map[string]bool{expression: true, "!(" + expression + ")": false} {
			vars := sampleVars()
			got, err := compile(t, text).Bool(t.Context(), vars)
			require.NoError(t, err, text)
			assert.Equal(t, want, got, text)
			assert.Equal(t, sampleVars().Parent, vars.Parent)
		}
	}
}

func TestZeroVars(t *testing.T) {
	got, err := compile(t, `self == {} && desired == {} && parent == {} && composition == {} && !has(self.spec) &&
		!pathManagedByEno && now > timestamp('2024-01-01T00:00:00Z') && now == now`).Bool(t.Context(), cel.Vars{})
	require.NoError(t, err)
	assert.True(t, got)
}

func TestValues(t *testing.T) {
	for expression, want := range map[string]any{
		"self.spec.big":                   int64(9007199254740993),
		"{'n': [self.spec.big + 1]}":      object{"n": []any{int64(9007199254740994)}},
		"self.spec":                       sampleVars().Self["spec"],
		"self.spec.unset":                 nil,
		"self.?absent":                    nil,
		"self.?kind":                      "Widget",
		"[1u, 1.5, true, b'hi']":          []any{int64(1), 1.5, true, "aGk="},
		"[now, duration('90s')]":          []any{"2024-01-01T00:10:00Z", "1m30s"},
		"self.data.map(k, k)":             []any{"a", "b", "c", "d"},
		"{3: 0, 1: 0, 2: 0}.map(k, k)":    []any{int64(1), int64(2), int64(3)},
		"self.spec.list.filter(s, false)": []any{},
	} {
		for range 10 {
			got, err := compile(t, expression).Value(t.Context(), sampleVars())
			require.NoError(t, err, expression)
			assert.Equal(t, want, got, expression)
		}
	}
}

func TestAValueSharesNothingWithTheObject(t *testing.T) {
	vars := sampleVars()
	got, err := compile(t, "self.spec").Value(t.Context(), vars)
	require.NoError(t, err)
	got.(object)["list"].([]any)[0] = "changed"
	assert.Equal(t, sampleVars().Self, vars.Self)
}

func TestProgramsAreCachedAndShared(t *testing.T) {
	program := compile(t, truths[0])
	assert.Same(t, program, compile(t, truths[0]))

	var wg sync.WaitGroup
	for range 8 {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for _, expression := range truths {
				program, err := cel.Compile(expression)
				if assert.NoError(t, err) {
					got, _ := program.Bool(t.Context(), sampleVars())
					assert.True(t, got, expression)
				}
			}
		}()
	}
	wg.Wait()
}

func BenchmarkCachedCondition(b *testing.B) {
	vars := sampleVars()
	b.ReportAllocs()
	for b.Loop() {
		program, _ := cel.Compile("has(self.data.legacy) || self.data.a == '2'")
		if _, err := program.Bool(context.Background(), vars); err != nil {
			b.Fatal(err)
		}
	}
}
