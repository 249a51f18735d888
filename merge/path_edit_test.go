package merge_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/merge"
)

const pathSample = `{
	"text": "t", "null": null, "map": {"b": {"x": 2}, "a": 1},
	"list": [{"name": "tcp", "port": 53, "on": true}, {"name": "udp", "port": 53, "weight": 0.5}, "bare"]
}`

func pathJSON(t testing.TB, text string) (obj map[string]any) {
	t.Helper()
	require.NoError(t, utiljson.Unmarshal([]byte(text), &obj))
	return obj
}

// pathSampleWith is the sample with some of its top fields replaced.
func pathSampleWith(t testing.TB, fields string) map[string]any {
	t.Helper()
	obj := pathJSON(t, pathSample)
	maps.Copy(obj, pathJSON(t, fields))
	return obj
}

func TestPathGet(t *testing.T) {
	for text, want := range map[string][]any{
		`text`:                          {"t"},
		`null`:                          {nil},
		`map[*]`:                        {int64(1), map[string]any{"x": int64(2)}},
		`list[2]`:                       {"bare"},
		`list[*].name`:                  {"tcp", "udp"},
		`list[port="53"].name`:          {"tcp", "udp"},
		`list[port=53,name="udp"].name`: {"udp"},
		`list[on=true].name`:            {"tcp"},
		`list[weight=0.5].name`:         {"udp"},
		`list[port=54,name="udp"]`:      nil,
		`list[absent=""]`:               nil,
		`list[3]`:                       nil,
		`list.name`:                     nil,
		`map[0]`:                        nil,
		`map[a=1]`:                      nil,
		`text.a`:                        nil,
		`absent.a`:                      nil,
	} {
		assert.Equal(t, want, mustPath(t, text).Get(pathJSON(t, pathSample)), text)
	}
}

func TestPathSet(t *testing.T) {
	for text, want := range map[string]string{
		`text`:              `{"text": 7}`,
		`new.a["b.c"]`:      `{"new": {"a": {"b.c": 7}}}`,
		`null.a`:            `{"null": {"a": 7}}`,
		`map[*]`:            `{"map": {"a": 7, "b": 7}}`,
		`map[*].x`:          `{"map": {"a": 1, "b": {"x": 7}}}`,
		`list[port=53]`:     `{"list": [7, 7, "bare"]}`,
		`list[on=true].a.b`: `{"list": [{"name": "tcp", "port": 53, "on": true, "a": {"b": 7}}, {"name": "udp", "port": 53, "weight": 0.5}, "bare"]}`,
	} {
		obj := pathJSON(t, pathSample)
		require.NoError(t, mustPath(t, text).Set(obj, 7), text)
		assert.Equal(t, pathSampleWith(t, want), obj, text)
	}
}

func TestPathSetChangesNothingWhenItFails(t *testing.T) {
	for text, noMatch := range map[string]bool{
		`list[3]`: true, `list[name="web"].a`: true, `new.deep[0].a`: true, `new[*]`: true, `null[*].a`: true,
		`text.a`: false, `list.a`: false, `map[0]`: false, `list[2].a`: false, `[0]`: false,
	} {
		obj := pathJSON(t, pathSample)
		err := mustPath(t, text).Set(obj, "hunter2")
		require.ErrorContains(t, err, text)
		assert.NotContains(t, err.Error(), "hunter2")
		assert.Equal(t, noMatch, errors.Is(err, merge.ErrNoMatch), text)
		assert.Equal(t, pathJSON(t, pathSample), obj, text)
	}
}

func TestPathSetRefusesBadArguments(t *testing.T) {
	obj := pathJSON(t, pathSample)
	require.Error(t, mustPath(t, "a").Set(nil, 1))
	require.Error(t, merge.Path{}.Set(obj, 1))
	require.ErrorContains(t, mustPath(t, "a").Set(obj, func() {}), "no JSON form")
	require.ErrorContains(t, mustPath(t, "list[*]").Set(obj, strings.Repeat("x", limits.OverrideBytes/2)), "the limit of")
	merge.Path{}.Remove(obj)
	assert.Empty(t, merge.Path{}.Get(obj))
	assert.Equal(t, pathJSON(t, pathSample), obj)
}

func TestPathSetGivesEachPlaceItsOwnCopy(t *testing.T) {
	obj, value := pathJSON(t, pathSample), map[string]any{"n": int64(9007199254740993)}
	require.NoError(t, mustPath(t, "map[*]").Set(obj, value))
	require.NoError(t, mustPath(t, "map.a.n").Set(obj, 0))
	assert.Equal(t, []any{int64(0), int64(9007199254740993)}, mustPath(t, "map[*].n").Get(obj))
	assert.Equal(t, int64(9007199254740993), value["n"])
}

func TestPathRemove(t *testing.T) {
	for text, want := range map[string]string{
		`map.b.x`:       `{"map": {"a": 1, "b": {}}}`,
		`map[*]`:        `{"map": {}}`,
		`list[*]`:       `{"list": []}`,
		`list[port=53]`: `{"list": ["bare"]}`,
		`list[0]`:       `{"list": [{"name": "udp", "port": 53, "weight": 0.5}, "bare"]}`,
		`list[*][*]`:    `{"list": [{}, {}, "bare"]}`,
		`absent.a`:      `{}`,
		`text.a`:        `{}`,
		`list[3]`:       `{}`,
		`[0]`:           `{}`,
	} {
		obj := pathJSON(t, pathSample)
		mustPath(t, text).Remove(obj)
		assert.Equal(t, pathSampleWith(t, want), obj, text)
	}
}
