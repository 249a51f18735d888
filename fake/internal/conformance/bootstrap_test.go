package conformance

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestEachDefaultRoleAndBindingIsAServers(t *testing.T) {
	t.Parallel()
	opts := fake.Options{Envtest: true}
	probe := fakeSide(t, opts, "")
	var steps []step
	for _, resource := range []string{"clusterroles", "clusterrolebindings", "namespaces/kube-system/roles"} {
		path := "/apis/rbac.authorization.k8s.io/v1/" + resource
		items := at(probe.send(step{Do: "get " + path}).Body, "items").([]any)
		require.NotEmpty(t, items, resource)
		for _, item := range items {
			steps = append(steps, step{
				Do:   fmt.Sprint("get ", path, "/", at(item, "metadata.name")),
				Only: []string{"metadata.labels", "metadata.annotations", "rules", "aggregationRule", "roleRef", "subjects"},
			})
		}
	}
	play(t, steps, testenv.Real, opts)
}
