package kinds_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestEveryScopeIsTheServers(t *testing.T) {
	_, lists, err := discovery.NewDiscoveryClientForConfigOrDie(testenv.Real(t)).ServerGroupsAndResources()
	require.NoError(t, err)
	served := map[schema.GroupKind]bool{}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if isSubresource := strings.Contains(resource.Name, "/"); !isSubresource {
				kind := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind()
				served[kind] = true
				assert.Equal(t, !resource.Namespaced, kinds.IsClusterScoped(kind), kind)
			}
		}
	}
	for _, name := range []string{"DaemonSet", "Deployment", "Ingress", "NetworkPolicy", "ReplicaSet"} {
		group := kinds.MovedTo(schema.GroupKind{Group: "extensions", Kind: name})
		assert.True(t, served[schema.GroupKind{Group: group, Kind: name}], name)
	}
}
