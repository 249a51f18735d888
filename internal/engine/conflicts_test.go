package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
)

func TestChangingAnotherManagersValueIsAConflict(t *testing.T) {
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{spec: {replicas: 1}, container: {resources: {limits: {cpu: 0.5}}}}`)
		s.apply("autoscaler", `{spec: {replicas: 5, template: {spec: {containers: [{name: web, resources: {limits: {cpu: 500m}}}]}}}}`)
		const desired = `{spec: {replicas: 1, minReadySeconds: 3}, container: {resources: {limits: {cpu: 0.5}}}}`
		require.Equal(s.t, []string{"spec.replicas autoscaler"}, s.conflicts(desired))

		yielded := s.write(desired, yieldingTo("autoscaler"))
		require.Len(s.t, yielded.Yielded, 1)
		s.want(`{spec: {replicas: 5, minReadySeconds: 3}}`)

		forced := s.write(desired)
		require.Equal(s.t, []engine.Change{{Path: "spec.replicas", From: int64(5), To: int64(1), Manager: "autoscaler"}}, forced.review.Changes)
	})
}

func TestWithoutManagedFieldsWhatNoRecordNamesIsUnknowns(t *testing.T) {
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		s.write(`{data: {ours: a}}`)
		s.forgetManagers()
		s.patch("alice", `{data: {hers: a}}`)
		require.Equal(s.t, []string{"data.hers unknown"}, s.conflicts(`{data: {ours: b, hers: b, new: b}}`))
	})
}

func TestADryRunShowsAConflictInAnotherVersion(t *testing.T) {
	tell(t, "HorizontalPodAutoscaler", onlySSA, func(s *story) {
		s.write(`{}`)
		s.patch("alice", `{spec: {metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]}}`)
		in := s.input(`{apiVersion: autoscaling/v1, spec: {targetCPUUtilizationPercentage: 50}}`, yieldingTo("alice"))
		plan := s.compute(in)
		require.True(s.t, plan.SharedAcrossVersions)
		reply, err := s.send(in, plan.Request, []string{"All"})
		require.NoError(s.t, err)
		conflicts := plan.Review(reply).Conflicts
		require.Len(s.t, conflicts, 1)
		require.Equal(s.t, "spec.metrics", conflicts[0].Path)
	})
}
