package kinds

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestEachVersionOfACRDHasItsOwnReplicasField(t *testing.T) {
	var crd map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(`
spec:
  versions:
    - {name: v1, subresources: {scale: {specReplicasPath: .spec.replicas}}}
    - {name: v2, subresources: {scale: {specReplicasPath: .spec.pool.size}}}
    - {name: v3, subresources: {status: {}}}`), &crd))
	for version, want := range map[string][]string{"v1": {"spec", "replicas"}, "v2": {"spec", "pool", "size"}, "v3": nil, "v4": nil} {
		assert.Equal(t, want, ReplicasField(crd, version), version)
	}
}
