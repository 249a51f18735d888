package ctrlruntime

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// randomJSON draws from few values, so that two results are often equal, or nearly so.
func randomJSON(random *rand.Rand, depth int) any {
	scalars := []any{nil, "", "1", int64(1), 1.0, true}
	switch kind := random.IntN(3); {
	case depth == 0 || kind == 0:
		return scalars[random.IntN(len(scalars))]
	case kind == 1:
		items := []any{}
		for range random.IntN(3) {
			items = append(items, randomJSON(random, depth-1))
		}
		return items
	default:
		fields := map[string]any{}
		for range random.IntN(3) {
			fields[fmt.Sprint(random.IntN(2))] = randomJSON(random, depth-1)
		}
		return fields
	}
}

func TestACompactObjectKeepsEveryValue(t *testing.T) {
	var s siblings
	var objects []*compactObject
	var copies []map[string]any
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		obj := map[string]any{"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"uid": fmt.Sprint(random.IntN(10))}, "spec": randomJSON(random, 3)}
		copies = append(copies, jsonval.Copy(obj))
		objects = append(objects, s.compact(obj, false))
	}
	for i, obj := range objects {
		require.Equal(t, copies[i], obj.expand().Object)
	}
}

func TestShapesThatTakeTurnsShareTheirEqualParts(t *testing.T) {
	var s siblings
	var specs []any
	for i := range 3 * siblingCount {
		obj := map[string]any{"metadata": map[string]any{"uid": fmt.Sprint(i)}, "spec": map[string]any{"args": []any{int64(i % siblingCount)}}}
		specs = append(specs, s.compact(obj, false).expand().Object["spec"])
	}
	// The first of each shape has nothing to share with.
	specs = specs[siblingCount:]
	for i, spec := range specs {
		assert.Equal(t, reflect.ValueOf(specs[i%siblingCount]).Pointer(), reflect.ValueOf(spec).Pointer(), i)
	}
	assert.Len(t, s.recent, siblingCount)
}
