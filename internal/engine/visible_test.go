package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// hiding makes the live object one from a cache that drops a path.
func hiding(path string) option {
	return func(in *engine.Input) { objpath.MustParse(path).Remove(in.Live) }
}

func TestManagedFieldsShowWhatACacheHides(t *testing.T) {
	const manifest = `{spec: {size: 1, zones: [a, b], parts: [{name: a, weight: 1}, {name: b}]}}`
	tell(t, "Widget", everyStrategy, func(s *story) {
		s.write(manifest)
		require.False(s.t, s.plan(manifest).LacksManaged())
		require.False(s.t, engine.LacksManaged(s.live()))
		for _, path := range []string{"spec.size", "spec.zones[0]", "spec.parts[name=b]", "spec.parts[*].weight"} {
			in := s.input(manifest, hiding(path))
			require.True(s.t, s.compute(in).LacksManaged(), path)
			require.True(s.t, engine.LacksManaged(in.Live), path)
		}
	})
}

func TestAHiddenFieldThatWeDropIsNoticed(t *testing.T) {
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		s.write(`{data: {a: a, b: b}}`)
		require.False(s.t, s.plan(`{data: {a: a}}`).LacksDropped())
		require.True(s.t, s.plan(`{data: {a: a}}`, hiding("data.b")).LacksDropped())
		require.True(s.t, s.plan(`{data: {a: a}}`, hiding("metadata.annotations")).LacksDropped())
	})
}

func TestAZeroThatAGoTypeInventsIsNoticed(t *testing.T) {
	inventsSize := func(in *engine.Input) { in.Live = jsonval.With(in.Live, int64(0), "spec", "size") }
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.write(`{spec: {note: a}}`)
		require.False(s.t, s.plan(`{spec: {note: a, size: 0}}`).ShowsUnownedValue())
		require.True(s.t, s.plan(`{spec: {note: a, size: 0}}`, inventsSize).ShowsUnownedValue())
	})
}
