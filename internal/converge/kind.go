package converge

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/shape"
)

// kind is what a call knows of its object's kind. A CRD can change at any time, so a call checks what it
// is about to rely on, and checks it once.
type kind struct {
	schema.GroupVersionKind
	cluster  *cluster.Cluster
	resource cluster.Resource

	isRediscovered, isRefreshed, isScaleChecked bool
	// hasSchema is true once the kind's type has been found.
	hasSchema bool
	// guessesReplicas is true for a kind that may have a scale subresource, and whose CRD cannot be read.
	guessesReplicas bool
	// lacksStatusSubresource is true once /status turned out not to exist, whatever discovery says.
	lacksStatusSubresource bool
}

func (k *kind) isBuiltIn() bool { return shape.BuiltIn(k.GroupVersionKind) != nil }

func (k *kind) isCurrent() bool { return k.isRefreshed || k.isBuiltIn() }

// refresh brings the resource and the schema up to date.
func (k *kind) refresh(ctx context.Context) step {
	if k.isCurrent() {
		return nil
	}
	k.isRefreshed = true
	resource, err := k.cluster.Resources.Refresh(ctx, k.GroupVersionKind)
	if err == nil {
		k.resource = resource
		_, err = k.currentSchema(ctx)
	}
	if err != nil {
		return failure{err}
	}
	return prepare
}

// publishedType returns the kind's type, or nil if its schema is not to be had.
func (k *kind) publishedType(ctx context.Context) (*shape.Type, error) {
	if t := shape.BuiltIn(k.GroupVersionKind); t != nil {
		k.hasSchema = true
		return t, nil
	}
	published, err := k.cluster.Schemas.Get(ctx, k.GroupVersionKind)
	k.hasSchema = published.Type != nil
	return published.Type, err
}

func (k *kind) currentSchema(ctx context.Context) (cluster.Schema, error) {
	published, err := k.cluster.Schemas.Refresh(ctx, k.GroupVersionKind)
	k.hasSchema = k.hasSchema || published.Type != nil
	return published, err
}

func (k *kind) noteNoStatusSubresource() {
	k.lacksStatusSubresource = true
	if k.resource.Status == cluster.Present {
		k.resource.Status = cluster.Absent
		k.cluster.Resources.Amend(k.GroupVersionKind, k.resource)
	}
}

// usualReplicas is the guess for a scale subresource whose field cannot be found out.
var usualReplicas = []string{"spec", "replicas"}

// replicasField returns the field behind a custom kind's scale subresource, as far as it is known. The
// engine knows that of each built-in kind. It never removes a replica count that the manifest lacks,
// because the default would scale the workload down.
// See https://kubernetes.io/docs/reference/using-api/server-side-apply/#transferring-ownership
func (k *kind) replicasField(live *observe.Snapshot) []string {
	if k.isBuiltIn() {
		return nil
	}
	switch scaled := engine.ScaledField(live.Object()); {
	case k.resource.Replicas != nil:
		return k.resource.Replicas
	case scaled == nil && k.guessesReplicas:
		return usualReplicas
	default:
		return scaled
	}
}

func (k *kind) mayScale() bool { return k.resource.Scale != cluster.Absent && !k.isBuiltIn() }

func (k *kind) scaleIsKnown() bool { return k.isScaleChecked || !k.mayScale() }

// findScale finds out whether and where a custom kind has replicas. It is nil if that changes no plan.
func (k *kind) findScale(ctx context.Context, at cluster.Address, live *observe.Snapshot) step {
	if k.scaleIsKnown() {
		return nil
	}
	k.isScaleChecked = true
	before := k.replicasField(live)
	var err error
	switch k.resource, k.guessesReplicas, err = k.cluster.FindScale(ctx, at, k.resource); {
	case err != nil:
		return failure{err}
	case slices.Equal(before, k.replicasField(live)):
		return nil
	default:
		return prepare
	}
}
