package converge

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
)

func TestOfMetadataOnlyASingleAnnotationCanBeImmutable(t *testing.T) {
	for field, isMutable := range map[string]bool{
		"metadata.ownerReferences": true, "metadata.annotations": true, "metadata.labels": true, "metadata.finalizers[0]": true,
		"metadata.annotations[container.apparmor.security.beta.kubernetes.io/web]": false,
		"metadata.annotations.volume.beta.kubernetes.io/storage-class":             false,
		"spec.template.metadata.labels":                                            false,
	} {
		assert.Equal(t, isMutable, isMutableMetadata(field), field)
	}
}

func TestACreateByApplyBecomesAPostWithoutAResourceVersion(t *testing.T) {
	const applied = `{metadata: {name: a, resourceVersion: "1"}, data: {a: b}}`
	apply := engine.Request{Method: engine.Apply, Body: fromYAML(t, applied)}
	assert.Equal(t, engine.Request{Method: engine.Create, Body: fromYAML(t, `{metadata: {name: a}, data: {a: b}}`)}, apply.AsPost())
	assert.Equal(t, fromYAML(t, applied), apply.Body)
}

func TestADeleteWithoutAClearRefusalMayHaveHappened(t *testing.T) {
	assert.True(t, mayBeDeleted(&cluster.Refusal{Reason: cluster.Other, Err: context.DeadlineExceeded}))
	assert.False(t, mayBeDeleted(&cluster.Refusal{Reason: cluster.Denied}))
	assert.True(t, mayBeDeleted(&cluster.Refusal{Reason: cluster.Changed}), "another call may have deleted it")
}
