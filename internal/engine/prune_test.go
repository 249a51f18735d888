package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
)

func TestWhatWeDropGoesAfterAnyChangeOfStrategy(t *testing.T) {
	for _, next := range everyStrategy {
		tell(t, "Deployment", everyStrategy, func(s *story) {
			s.write(`{metadata: {labels: {a: a, b: b}}, container: {env: [{name: A}, {name: B}], livenessProbe: {httpGet: {port: 80}}}}`)
			s.write(`{metadata: {labels: {a: a}}, container: {env: [{name: B}]}}`, under(next))
			s.want(`{metadata: {labels: {a: a, b: null}}, container: {env: [{name: B}], livenessProbe: null}}`)
			s.write(`{}`)
			s.want(`{metadata: {labels: null}, container: {env: null}}`)
		})
	}
}

func TestOnlyAReplaceRemovesAnotherManagersFields(t *testing.T) {
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{data: {ours: a}}`)
		s.patch("alice", `{data: {hers: a}}`)
		s.write(`{}`)
		if s.strategy == engine.Replace {
			s.want(`{data: null}`)
		} else {
			s.want(`{data: {ours: null, hers: a}}`)
		}
	})
}

func TestAMapLosesOnlyOurKeysEvenIfNobodyOwnsTheRest(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.write(`{spec: {size: 1, settings: {ours: a}}}`)
		s.patch("admission", `{spec: {settings: {injected: a}}}`)
		s.disown("admission")
		s.write(`{spec: {size: 1}}`)
		s.want(`{spec: {settings: {ours: null, injected: a}}}`)
	})
}

func TestADroppedOpenStructGoesWithItsDefaults(t *testing.T) {
	tell(t, "Widget", everyStrategy, func(s *story) {
		s.write(`{spec: {listener: {host: a, extra: b}, proxy: {host: a}}}`)
		s.want(`{spec: {listener: {port: 443}}}`)
		s.write(`{spec: {size: 1}}`)
		s.want(`{spec: {listener: null, proxy: {host: localhost, port: 443}}}`)
	})
}

func TestADroppedEmptyListGoes(t *testing.T) {
	tell(t, "Widget", []engine.Strategy{engine.Merge, engine.Replace}, func(s *story) {
		s.write(`{spec: {size: 1, zones: [], parts: [{name: a}]}}`)
		s.write(`{spec: {size: 1, zones: [], parts: []}}`)
		s.want(`{spec: {zones: [], parts: []}}`)
		s.write(`{spec: {size: 1}}`)
		s.want(`{spec: {zones: null, parts: null}}`)
	})
}

func TestAnotherManagersEmptyListStays(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.write(`{spec: {size: 1}}`)
		s.apply("alice", `{spec: {zones: []}}`)
		s.unchanged(`{spec: {size: 1}}`)
	})
}

func TestAnApplyThatWouldLeaveNullIsSentAsAMerge(t *testing.T) {
	tell(t, "Widget", onlySSA, func(s *story) {
		s.write(`{spec: {settings: {a: a}}}`)
		emptied := s.write(`{spec: {settings: {}}}`)
		require.Equal(s.t, "an apply cannot empty `spec.settings`", emptied.Request.FallbackReason)
		s.want(`{spec: {settings: {a: null}}}`)
	})
}

func TestANullableFieldIsStoredAsNull(t *testing.T) {
	tell(t, "Widget", everyStrategy, func(s *story) {
		s.write(`{spec: {note: a}}`)
		s.write(`{spec: {note: null}}`)
		require.Contains(s.t, s.live()["spec"], "note")
		s.want(`{spec: {note: null}}`)
	})
}

func TestADroppedFieldThatAnotherManagerOwnsIsReportedAndGoesAfterIt(t *testing.T) {
	tell(t, "ConfigMap", ssaAndMerge, func(s *story) {
		s.write(`{data: {a: a, shared: a}}`)
		s.apply("alice", `{data: {shared: a}}`)
		dropped := s.converge(`{data: {a: a}}`)
		require.Regexp(s.t, "^`data.shared`.*WithAdopt\\(\"alice\"\\)$", dropped.warnings())
		require.True(s.t, dropped.AwaitsOthers)
		s.want(`{data: {shared: a}}`)

		s.apply("alice", `{}`)
		require.Empty(s.t, s.converge(`{data: {a: a}}`).warnings())
		s.want(`{data: {shared: null}}`)
	})
}

func TestADroppedItemThatStaysIsReportedOnce(t *testing.T) {
	const withOld = `{container: {env: [{name: OLD, value: a}]}}`
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("earlier", withOld)
		s.write(withOld)
		require.Regexp(s.t, "^`[^`]*env\\[name=\"OLD\"\\]`: ", s.write(`{}`).warnings())
		s.write(`{}`, adopting("earlier"))
		s.want(`{container: {env: null}}`)
	})
}

func TestWithoutManagedFieldsAStructGoesUnlessItHasForeignFields(t *testing.T) {
	tell(t, "Deployment", onlyMerge, func(s *story) {
		s.write(`{container: {livenessProbe: {httpGet: {port: 80}}, securityContext: {runAsUser: 1}}}`)
		s.forgetManagers()
		s.patch("alice", `[{op: add, path: /spec/template/spec/containers/0/securityContext/runAsGroup, value: 2}]`)
		s.write(`{}`)
		s.want(`{container: {livenessProbe: null, securityContext: {runAsUser: null, runAsGroup: 2}}}`)
	})
}

func TestOurItemsKeepTheManifestsOrder(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.write(`{spec: {parts: [{name: a}, {name: b}]}}`)
		s.patch("alice", `[{op: add, path: /spec/parts/-, value: {name: hers}}]`)
		reordered := s.write(`{spec: {parts: [{name: b}, {name: a}]}}`)
		require.Equal(s.t, []string{"spec.parts"}, reordered.changedPaths())
		s.want(`{spec: {parts: [{name: b}, {name: hers}, {name: a}]}}`)
	})
}
