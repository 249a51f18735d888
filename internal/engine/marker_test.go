package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

func marked(value string) option {
	return func(in *engine.Input) { in.Marker = value }
}

func TestOnlyASetWritesTheMarker(t *testing.T) {
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{data: {a: a}}`, marked("one"))
		s.unchanged(`{data: {a: a}}`)
		s.write(`{metadata: {annotations: {kconverge/set: forged}}, data: {a: b}}`)
		s.want(`{metadata: {annotations: {kconverge/set: one}}}`)

		moved := s.write(`{data: {a: b}}`, marked("two"), ignoring("metadata.annotations"))
		require.Empty(s.t, moved.review.Changes)
		s.want(`{metadata: {annotations: {kconverge/set: two}}}`)

		s.patch("admin", `{metadata: {annotations: {kconverge/set: null}}}`)
		s.unchanged(`{data: {a: b}}`)
		s.write(`{data: {a: b}}`, marked("two"))
	})
}

func TestTheMarkerIsNotInTheRecord(t *testing.T) {
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		s.write(`{data: {a: a}}`, marked("one"))
		record, err := fields.DecodeRecord(jsonval.String(s.live(), "metadata", "annotations", fields.RecordKey(us)))
		require.NoError(s.t, err)
		require.Equal(s.t, ".data.a", record.String())
	})
}

func TestTheLabelGoesWithTheMarker(t *testing.T) {
	labelled := func(in *engine.Input) { in.Label = "ours" }
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{metadata: {labels: {a: a}}}`, labelled)
		s.unchanged(`{metadata: {labels: {a: a, kconverge/manager: forged}}}`, labelled)
		s.write(`{data: {a: a}}`)
		require.Equal(s.t, map[string]any{fields.LabelKey: "ours"}, jsonval.Map(s.live(), "metadata", "labels"))
		s.unchanged(`{data: {a: a}}`, labelled)

		s.patch("admin", `{metadata: {labels: null}}`)
		back := s.write(`{data: {a: a}}`, labelled, ignoring("metadata.labels"))
		require.Empty(s.t, back.review.Changes)
		s.want(`{metadata: {labels: {kconverge/manager: ours}}}`)
	})
}
