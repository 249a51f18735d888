package engine_test

import (
	"crypto/sha512"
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

// tooManyKeys returns data whose record is too large to store, because its keys do not compress.
func tooManyKeys() object {
	data := object{}
	for i := range 2400 {
		data[fmt.Sprintf("%x%x", sha512.Sum512(fmt.Append(nil, i)), sha512.Sum384(fmt.Append(nil, i)))] = ""
	}
	return data
}

func TestARecordThatCannotBeStoredIsAnError(t *testing.T) {
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		in := s.input(`{}`)
		in.Desired["data"] = tooManyKeys()
		_, err := engine.Compute(in)
		require.ErrorIs(s.t, err, fields.ErrRecordTooLarge)
	})
}

func TestAPlanThatNeedsNoRecordHasATargetThoughNoneWouldFit(t *testing.T) {
	tell(t, "ConfigMap", onlySSA, func(s *story) {
		in := s.input(`{}`)
		in.Desired["data"] = tooManyKeys()
		create := s.compute(in)
		require.True(s.t, jsonval.Equal(in.Desired, create.Target()), "the target of a server-side apply")

		var err error
		in.Live, err = s.send(in, create.Request, nil)
		require.NoError(s.t, err)
		in.Strategy = engine.Merge
		same := s.compute(in)
		require.Equal(s.t, engine.Same, same.Verdict)
		require.True(s.t, jsonval.Equal(in.Live, same.Target()), "the target of a merge that changes nothing")
	})
}
