package apply

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// editingClient edits what it is asked to update, as a wrapper that rewrites images does.
type editingClient struct{ dynamic.Interface }

func (c editingClient) Resource(r schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return editingResource{c.Interface.Resource(r)}
}

type editingResource struct {
	dynamic.NamespaceableResourceInterface
}

func (r editingResource) Namespace(name string) dynamic.ResourceInterface {
	return editingEndpoint{r.NamespaceableResourceInterface.Namespace(name)}
}

type editingEndpoint struct{ dynamic.ResourceInterface }

func (e editingEndpoint) Update(ctx context.Context, obj *unstructured.Unstructured, opts metav1.UpdateOptions, sub ...string) (*unstructured.Unstructured, error) {
	jsonval.Map(obj.Object, "data")["stamp"] = "wrapper"
	return e.ResourceInterface.Update(ctx, obj, opts, sub...)
}

func TestDynamicClientThatEditsAnUpdateLeavesTheCacheAlone(t *testing.T) {
	c := e2e.OnFake(t)
	config := e2e.Annotated(c.Manifest("ConfigMap", "data: {key: value}"), "replace", "true")
	c.Applier(reconcile.Options{}).Must(reconcile.Created, config)
	cached := c.Get(config)
	before := cached.DeepCopy()

	c.Client = editingClient{c.Client}
	a := c.WithMapper(reconcile.Options{Cache: reconcile.Cache{
		Kinds: []reconcile.Object{c.PartOf(config, "{}")},
		Get: func(_ context.Context, _ types.NamespacedName, into reconcile.Object) error {
			into.(*unstructured.Unstructured).Object = cached.Object
			return nil
		},
	}})
	a.Must(reconcile.Updated, e2e.With(config, "x", "metadata", "labels", "new"))
	require.Equal(t, before.Object["data"], cached.Object["data"])
}
