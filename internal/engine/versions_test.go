package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

const (
	memoryInV2 = `{spec: {behavior: {scaleDown: {selectPolicy: Disabled}},
		metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}}]}}`
	cpuInV1 = `{apiVersion: autoscaling/v1, spec: {targetCPUUtilizationPercentage: 50}}`
)

func TestAFieldIsPrunedUnderItsPathInAnotherVersion(t *testing.T) {
	for _, next := range everyStrategy {
		tell(t, "HorizontalPodAutoscaler", everyStrategy, func(s *story) {
			s.write(memoryInV2)
			require.Empty(s.t, s.write(cpuInV1, under(next)).warnings())
			s.want(`{spec: {behavior: null, metrics: [{resource: {name: cpu, target: {averageUtilization: 50}}}]}}`)
			s.write(`{}`)
			s.want(`{spec: {metrics: [{resource: {target: {averageUtilization: 80}}}]}}`)
		})
	}
}

func TestAMovedFieldOfAnotherManagerStays(t *testing.T) {
	tell(t, "HorizontalPodAutoscaler", ssaAndMerge, func(s *story) {
		s.write(`{spec: {metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 70}}}]}}`)
		s.patch("alice", `{spec: {behavior: {scaleDown: {selectPolicy: Disabled}}}}`)
		require.Contains(s.t, s.write(cpuInV1).warnings(), "`spec.metrics`: applied in another API version")
		s.want(`{spec: {behavior: {scaleDown: {selectPolicy: Disabled}}}}`)
	})
}

func TestAPlanWarnsUntilItHasTheEarlierVersion(t *testing.T) {
	tell(t, "HorizontalPodAutoscaler", ssaAndMerge, func(s *story) {
		s.write(memoryInV2)
		plan := s.plan(cpuInV1)
		require.Equal(s.t, []string{"autoscaling/v2"}, plan.EarlierVersions)
		require.Len(s.t, plan.Warnings, 1)
	})
}

func TestAChangeOfVersionAloneNeedsNoSecondReading(t *testing.T) {
	tell(t, "HorizontalPodAutoscaler", everyStrategy, func(s *story) {
		s.write(`{spec: {minReplicas: 2}}`)
		require.Empty(s.t, s.plan(`{apiVersion: autoscaling/v1}`).EarlierVersions)
	})
}

func TestAnAnnotationThatTheServerRespellsSettles(t *testing.T) {
	tell(t, "HorizontalPodAutoscaler", everyStrategy, func(s *story) {
		s.write(`{apiVersion: autoscaling/v1, metadata: {annotations: {
			autoscaling.alpha.kubernetes.io/behavior: '{"scaleDown": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}}'}}}`)
	})
}

func TestADroppedStructKeepsAFieldThatIsOwnedInAnotherVersion(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.write(`{spec: {size: 1, listener: {host: a}}}`)
		s.patch("alice", `{spec: {listener: {hers: a}}}`)
		in := s.input(`{spec: {size: 1}}`)
		for _, item := range fields.Raw(in.Live) {
			if entry := item.(object); entry["manager"] == "alice" {
				entry["apiVersion"], entry["fieldsV1"] = "engine.example/v2", parse(s.t, `{"f:spec": {"f:endpoint": {"f:hers": {}}}}`)
			}
		}
		require.Equal(s.t, object{"hers": "a", "port": int64(443)}, jsonval.Get(s.compute(in).Target(), "spec", "listener"))
	})
}
