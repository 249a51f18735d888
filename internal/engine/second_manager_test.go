package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
)

// Two managers that both use the engine share fields as two that use server-side apply do.

func withSecondManager(t *testing.T, kind string, steps func(s *story, them []option)) {
	for _, theirs := range ssaAndMerge {
		t.Run("beside "+strategyNames[theirs], func(t *testing.T) {
			tell(t, kind, ssaAndMerge, func(s *story) { steps(s, []option{by("Them & Co"), under(theirs)}) })
		})
	}
}

func TestASharedKeyGoesWithItsLastManager(t *testing.T) {
	withSecondManager(t, "ConfigMap", func(s *story, them []option) {
		s.write(`{data: {ours: a, shared: a}}`)
		s.write(`{data: {theirs: a, shared: a}}`, them...)
		require.Equal(s.t, []string{"data.shared Them & Co"}, s.conflicts(`{data: {ours: a, shared: b}}`))
		require.Equal(s.t, []string{"data.shared us"}, s.conflicts(`{data: {theirs: a, shared: b}}`, them...))

		s.converge(`{data: {ours: a}}`)
		s.want(`{data: {shared: a}}`)
		s.unchanged(`{data: {theirs: a, shared: a}}`, them...)
		s.write(`{data: {theirs: a}}`, them...)
		if s.strategy == engine.Merge {
			// A plain apply knows nothing of our record, so the last step may be ours.
			s.converge(`{data: {ours: a}}`)
		}
		s.want(`{data: {ours: a, theirs: a, shared: null}}`)
	})
}

func TestASharedContainerGoesWithItsDefaults(t *testing.T) {
	const both = `{pod: {containers: [{name: web, image: "web:1"}, {name: sidecar, image: s, livenessProbe: {tcpSocket: {port: 1}}}]}}`
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		them := []option{by("them"), under(engine.Merge), failing}
		s.write(both)
		s.write(both, them...)
		s.write(`{}`)
		s.want(both)
		s.write(`{}`, them...)
		s.want(`{pod: {containers: [{name: web}]}}`)
	})
}

func TestRecordsAloneShareAFieldWhereThereAreNoManagedFields(t *testing.T) {
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		s.write(`{data: {shared: a}}`)
		s.forgetManagers()
		s.write(`{data: {shared: a}}`, by("them"))
		require.Equal(s.t, []string{"data.shared them"}, s.conflicts(`{data: {shared: b}}`))
		s.write(`{}`)
		s.want(`{data: {shared: a}}`)
		s.write(`{}`, by("them"))
		s.want(`{data: null}`)
	})
}

func TestARemovedFieldComesBackThoughAnotherRecordNamesIt(t *testing.T) {
	tell(t, "ConfigMap", ssaAndMerge, func(s *story) {
		s.write(`{data: {shared: a}}`)
		s.write(`{data: {shared: a}}`, by("them"), under(engine.Merge))
		s.patch("admin", `{data: {shared: null}}`)
		s.write(`{data: {shared: a}}`, failing)
	})
}

func TestAFieldThatBothAppliedGoesWhenBothDropItByAMerge(t *testing.T) {
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		s.write(`{data: {a: a, shared: a}}`, under(engine.SSA))
		s.write(`{data: {a: a, shared: a}}`, under(engine.SSA), by("them"))
		s.write(`{data: {a: a}}`)
		s.want(`{data: {shared: a}}`)
		s.write(`{data: {a: a}}`, by("them"))
		s.want(`{data: {shared: null}}`)
	})
}

func TestTheDefaultsThatAnotherManagersMergeCausedAreNobodys(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		them := []option{by("them"), under(engine.Merge)}
		s.write(`{spec: {size: 1, listener: {host: a}}}`, them...)
		require.Empty(s.t, s.conflicts(`{spec: {listener: {port: 80}}}`))
		s.write(`{spec: {listener: {extra: a}}}`)
		s.write(`{spec: {size: 1}}`, them...)
		s.write(`{}`)
		s.want(`{spec: {listener: null}}`)
	})
}
