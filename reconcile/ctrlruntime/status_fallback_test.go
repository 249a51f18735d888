package ctrlruntime_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	crfake "sigs.k8s.io/controller-runtime/pkg/client/fake"

	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// The pass writes a finalizer, and then gets 404 from /status. Neither makes its copy of the parent stale.
func TestTheFirstPassWritesAStatusThatHasNoSubresource(t *testing.T) {
	shop := &Shop{ObjectMeta: named("default", "a")}
	cl := crfake.NewClientBuilder().WithScheme(shopScheme()).WithObjects(shop).Build()
	_, err := pass(t, shopController{Set: kreconcile.Set{Finalizer: "shops.example/x"}, Desired: wanting(settings("", "a", nil))}, cl, shop)
	require.NoError(t, err)
	assert.Len(t, shop.Finalizers, 1)
	assert.Len(t, shop.Status.Conditions, 1)
}
