package converge

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/internal/intent"
)

// Get reads an object for a caller who will rely on its content. Only the server can say that it is
// absent, and that is an error.
func (c *Converger) Get(ctx context.Context, id intent.Identity, opts Options) (Outcome, error) {
	draft := c.Config.Named(id, c.Config.Manager)
	in, resource, err := c.Place(ctx, draft)
	if err != nil {
		return Outcome{Identity: id}, err
	}
	outcome := Outcome{Identity: in.Identity}
	live, err := c.Look(ctx, draft, opts)
	if err == nil && !c.Observer.Of(in.Identity).TrustsForReading(live, opts.NeedsObject) {
		live, err = c.Look(ctx, draft, Options{SkipCache: true})
	}
	switch {
	case err != nil:
		return outcome, err
	case !live.Exists():
		return outcome, apierrors.NewNotFound(resource.GroupResource(), in.Name)
	default:
		outcome.Live = live
		return outcome, nil
	}
}
