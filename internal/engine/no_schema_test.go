package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
)

// withoutSchema leaves only what managedFields show of the kind.
func withoutSchema(in *engine.Input) {
	entries, _ := fields.Entries(in.Live)
	in.Type = fields.LearnType(entries)
}

func TestManagedFieldsShowTheKeysOfAList(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.write(`{spec: {parts: [{name: a, weight: 1}, {name: b}], args: [a, b]}}`, withoutSchema)
		s.patch("alice", `[{op: add, path: /spec/parts/-, value: {name: hers}}]`)
		s.unchanged(`{spec: {parts: [{name: a, weight: 1}, {name: b}], args: [a, b]}}`, withoutSchema)

		require.Empty(s.t, s.write(`{spec: {parts: [{name: a}], args: [b]}}`, withoutSchema).UnknownLists)
		s.want(`{spec: {parts: [{name: a, weight: null}, {name: hers}], args: [b]}}`)
	})
}

func TestAListOfWhichNothingIsKnownIsReported(t *testing.T) {
	tell(t, "Widget", onlyMerge, func(s *story) {
		s.write(`{spec: {parts: [{name: a}]}}`, withoutSchema)
		s.forgetManagers()
		require.Empty(s.t, s.plan(`{spec: {parts: [{name: b}, {name: a}]}}`, withoutSchema).UnknownLists)
		require.Equal(s.t, []string{"spec.parts"}, s.plan(`{spec: {parts: [{name: b}]}}`, withoutSchema).UnknownLists)
	})
}
