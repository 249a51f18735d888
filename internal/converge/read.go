package converge

import (
	"context"
	"fmt"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/observe"
)

// reading is one reading of the live object, and what further requests have shown about it.
type reading struct {
	live *observe.Snapshot
	// warnings hold for each plan that is made on this reading.
	warnings []string
	// ownersAreAlive is true once the owners that the object would gain have been read.
	ownersAreAlive bool

	// goneVersions are the API versions in its managedFields that are no longer served.
	goneVersions   []string
	versionsProbed bool
	// admitted are the fields that admission would give their live values again in a new object.
	admitted []fieldpath.Path
	// unremovable are the fields of a release that the server will not let go.
	unremovable []fieldpath.Path
	// triedHandOver is true once the patch that adopts a status was sent, and handedOver if it was accepted.
	triedHandOver, handedOver bool
	// inVersion has the same revision in other API versions, and nil for one that is no longer served.
	inVersion map[string]map[string]any
}

// readFirst is the only read of a call that may come from the cache.
func (c *Call) readFirst(ctx context.Context) error {
	if ctx.Err() == nil && !c.opts.SkipCache {
		cached := c.subject.FromCache(ctx)
		if cached != nil && (!cached.MetadataOnly() || !c.opts.NeedsObject) {
			c.reading = reading{live: cached}
			return nil
		}
	}
	return c.readFromServer(ctx)
}

func (c *Call) readFromServer(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	obj, refusal := c.server.Get(ctx, c.server.at)
	switch {
	case refusal == nil, refusal.Reason == cluster.ObjectNotFound, refusal.Reason == cluster.NamespaceNotFound:
	case refusal.Reason != cluster.NotServed:
		refusal.Err = c.server.redactor().Error(refusal.Err)
		return refusal
	case !c.kind.isRediscovered:
		if err := c.rediscover(ctx); err != nil {
			return err
		}
		return c.readFromServer(ctx)
	case c.removes():
		// Discovery lists the kind, but the 404 may come from a proxy or an API service that is down.
		// Only if the kind can be listed does it mean that the object is gone.
		if _, err := c.server.List(ctx, c.server.at, 1); err != nil {
			return fmt.Errorf("cannot tell whether it exists, because its kind is in discovery but is not served; try again: %w", err)
		}
	}
	c.reading = reading{live: observe.OnServer(obj)}
	c.subject.NoteRead(c.live)
	return nil
}
