package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

func TestAdoptionPrunesButLeavesTheClustersFields(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("helm", `{metadata: {labels: {chart: a, app: a}}, spec: {replicas: 4}}`)
		s.write(`{metadata: {labels: {app: a}}}`, adopting("helm"))
		s.want(`{metadata: {labels: {chart: null}}, spec: {replicas: 4}}`)
		require.Empty(s.t, s.write(`{}`).warnings())
		s.want(`{metadata: {labels: null}}`)
	})
}

func TestAdoptionTakesOverAnEarlierRecord(t *testing.T) {
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{data: {a: a, old: a}}`, by("earlier"), under(engine.Merge))
		s.write(`{data: {a: a}}`, adopting("earlier"))
		s.want(`{data: {old: null}}`)
		require.NotContains(s.t, jsonval.Map(s.live(), "metadata", "annotations"), fields.RecordKey("earlier"))
	})
}

func TestKeysThatWereAppliedAsStringDataAreOwnedUnderData(t *testing.T) {
	for manager, options := range map[string][]option{"flux": {adopting("flux")}, us: nil} {
		tell(t, "Secret", ssaAndMerge, func(s *story) {
			s.apply(manager, `{stringData: {user: a, old: b}}`)
			s.write(`{stringData: {user: a}}`, options...)
			s.want(`{data: {user: YQ==, old: null}}`)
		})
	}
	tell(t, "Secret", ssaAndMerge, func(s *story) {
		s.apply("flux", `{stringData: {user: a}}`)
		require.Equal(s.t, []string{"data.user flux"}, s.conflicts(`{stringData: {user: b}}`))
	})
}
