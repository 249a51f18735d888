package ctrlruntime

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
)

// directory looks kinds up in the client's RESTMapper. controller-runtime's fake accepts every kind,
// but its RESTMapper knows only those that a test has given it. So there, an unknown kind is guessed.
type directory struct{ cluster.Mapper }

func (d directory) LookUp(ctx context.Context, gvk schema.GroupVersionKind) (cluster.Resource, error) {
	resource, err := d.Mapper.LookUp(ctx, gvk)
	if !meta.IsNoMatchError(err) || d.describesACluster() {
		return resource, err
	}
	// The fake guesses the resource in the same way.
	resource.GroupVersionResource, _ = meta.UnsafeGuessKindToResource(gvk)
	if kind := gvk.GroupKind(); ready.IsBuiltIn(kind) {
		resource.Namespaced = !kinds.IsClusterScoped(kind)
	} else {
		resource.ScopeUnknown = true
	}
	return resource, nil
}

// describesACluster reports whether the mapper knows a kind that every cluster has.
func (d directory) describesACluster() bool {
	_, err := d.RESTMapping(schema.GroupKind{Kind: "Event"}, "v1")
	return !meta.IsNoMatchError(err)
}
