package engine_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

func (s *story) hasRecord() bool {
	return jsonval.Get(s.live(), "metadata", "annotations", fields.RecordKey(us)) != nil
}

func TestOnlyAMergeOrAReplaceAddsARecord(t *testing.T) {
	tell(t, "ConfigMap", onlySSA, func(s *story) {
		s.write(`{data: {a: a, b: b}}`)
		s.write(`{data: {a: a}}`)
		s.unchanged(`{data: {a: a}}`, under(engine.Merge))
		require.False(s.t, s.hasRecord())
		s.write(`{data: {a: b}}`, under(engine.Merge))
		require.True(s.t, s.hasRecord())
	})
}

func TestADamagedRecordOfOursStopsThePlanAndAnothersDoesNot(t *testing.T) {
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.create("alice", `{metadata: {annotations: {`+fields.RecordKey(us)+`: "1:AAAA"}}}`)
		_, err := engine.Compute(s.input(`{}`))
		require.ErrorContains(s.t, err, "remove the annotation")
		s.write(`{data: {a: a}}`, by("them"))
	})
}

func TestARecordThatCannotBeStoredIsAnError(t *testing.T) {
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		in, data := s.input(`{}`), object{}
		for i := range 8000 {
			data[fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))] = ""
		}
		in.Desired["data"] = data
		_, err := engine.Compute(in)
		require.ErrorIs(s.t, err, fields.ErrRecordTooLarge)
	})
}
