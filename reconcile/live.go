package reconcile

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
)

// live is one reading of the live object.
type live struct {
	// object is nil if there is none.
	object map[string]any
	// cached is true if it came from the cache, and typed if through a Go type.
	cached, typed bool
}

func (l live) uid() string     { return jsonval.String(l.object, "metadata", "uid") }
func (l live) version() string { return jsonval.String(l.object, "metadata", "resourceVersion") }

func (l live) terminating() bool {
	return jsonval.Get(l.object, "metadata", "deletionTimestamp") != nil
}

func (l live) hasFinalizers() bool {
	return !jsonval.IsZero(jsonval.Get(l.object, "metadata", "finalizers"))
}

func (c *call) read(ctx context.Context, useCache bool) (live, error) {
	if err := ctx.Err(); err != nil {
		return live{}, err
	}
	if kind, watched := c.cached[c.gvk]; watched && useCache {
		obj, ok := kind.get(ctx, c.opts.Cache, c.result.Ref)
		if known, _ := c.memory.Get(c.key); ok && known.Superseded != memory.Version(obj) {
			return live{object: obj, cached: true, typed: kind.goType != nil}, nil
		}
	}
	obj, err := c.endpoint().Get(ctx, c.result.Ref.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return live{}, c.checkStillServed(ctx, err)
	case err != nil:
		return live{}, &requestError{verb: "read", cause: c.redactor().Error(err)}
	default:
		return live{object: obj.Object}, nil
	}
}

// checkStillServed tells an absent object from a kind or version that is gone, which is a 404 too.
func (c *call) checkStillServed(ctx context.Context, notFound error) (err error) {
	if details := statusOf(notFound).Details; details == nil || details.Name == "" || apierrors.IsUnexpectedServerError(notFound) {
		c.resources.Forget(c.gvk)
		c.resource, err = c.resources.Get(ctx, c.gvk)
	}
	return err
}
