package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

const (
	theirWorkload = `{metadata: {labels: {team: a}}, container: {livenessProbe: {tcpSocket: {port: 80}}}}`
	ourAdditions  = `{metadata: {labels: {team: a, ours: "1"}, finalizers: [a.example/x]}, spec: {template: {spec: {containers: [
		{name: web, env: [{name: A, value: a}], livenessProbe: {initialDelaySeconds: 5}},
		{name: sidecar, image: s}]}}}}`
)

func (s *story) requireNoTraceOfUs() {
	s.t.Helper()
	live := s.live()
	require.NotContains(s.t, jsonval.Map(live, "metadata", "annotations"), fields.RecordKey(us))
	entries, err := fields.Entries(live)
	require.NoError(s.t, err)
	for _, e := range entries {
		require.NotEqual(s.t, us, e.Manager)
	}
}

func (s *story) addAndRelease() {
	before := s.live()
	s.write(ourAdditions, someFields)
	s.want(`{metadata: {labels: {ours: "1"}}, pod: {containers: [{image: "web:1", env: [{name: A}]}, {name: sidecar}]}}`)
	s.write(`{}`, noFields)
	require.Equal(s.t, before["spec"], s.live()["spec"])
	s.want(`{metadata: {labels: {team: a, ours: null}, finalizers: null}}`)
	s.requireNoTraceOfUs()
}

func TestReleasingFieldsLeavesTheObjectAsItWas(t *testing.T) {
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.create("owner", theirWorkload)
		s.unchanged(`{}`, noFields)
		s.addAndRelease()
	})
}

func TestReleasingFieldsLeavesAnObjectWithoutManagedFieldsAsItWas(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", theirWorkload)
		s.forgetManagers()
		s.addAndRelease()
	})
}

func TestALaterCallPrunesTheFieldsThatItOmits(t *testing.T) {
	tell(t, "ConfigMap", ssaAndMerge, func(s *story) {
		s.create("owner", `{data: {theirs: a}}`)
		s.write(`{data: {a: a, b: b}}`, someFields)
		s.write(`{data: {a: a}}`, someFields)
		s.want(`{data: {theirs: a, a: a, b: null}}`)
		s.write(`{}`, someFields)
		s.requireNoTraceOfUs()
	})
}

func TestReleasingReplicasDoesNotScale(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", `{}`)
		s.write(`{spec: {replicas: 7}}`, someFields)
		s.write(`{}`, noFields)
		s.want(`{spec: {replicas: 7}}`)
		s.requireNoTraceOfUs()
	})
}

func TestFieldsAreReleasedUnderAnotherStrategy(t *testing.T) {
	tell(t, "ConfigMap", ssaAndMerge, func(s *story) {
		s.create("owner", `{data: {theirs: a}}`)
		s.write(`{data: {theirs: a, ours: b}}`, someFields)
		s.write(`{}`, noFields, under(engine.SSA+engine.Merge-s.strategy))
		s.want(`{data: {theirs: a, ours: null}}`)
		s.requireNoTraceOfUs()
	})
}

func TestOnlyAWholeObjectIsCreated(t *testing.T) {
	tell(t, "ConfigMap", onlySSA, func(s *story) {
		_, err := engine.Compute(s.input(`{data: {a: a}}`, someFields))
		require.ErrorContains(s.t, err, "does not exist")
	})
}
