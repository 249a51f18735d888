package converge

import (
	"context"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// creation is the change that writes an object which does not exist.
type creation struct {
	input engine.Input
	plan  *engine.Plan
	// action is Created, or Recreated right after our own delete.
	action Action
	// mark names the store of a recreate's values, if there is one. See [carrier].
	mark string
	// applyWasRefused is true once a create by server-side apply was refused for its resourceVersion.
	applyWasRefused bool
}

func (creation) isStep() {}

func (c *Call) prepareCreate(n creation) step {
	switch kind := n.input.Kind; {
	case n.input.Strategy != engine.SSA:
	case c.server.Has(cluster.RefusesApply, kind):
		// A recreate has learned that after it was decided.
		n.input.Strategy = engine.Merge
		c.outcome.Strategy = annotations.Merge
	case n.applyWasRefused, c.server.Has(cluster.RefusesCreateWithVersion, kind):
		// An apply without a resourceVersion could overwrite an object that has just appeared. A merge
		// creates by POST, and leaves the record by which later applies prune.
		n.input.Strategy = engine.Merge
		c.outcome.Reason += "; this write is a merge, because the server refuses to create this kind by server-side apply"
	}
	var err error
	if n.plan, err = c.plan(n.input); err != nil {
		return failure{c.intent.Fault(err)}
	}
	c.outcome.Warn(n.plan.Warnings...)
	return n
}

func (n creation) commit(ctx context.Context, c *Call) step {
	request := n.plan.Request
	if n.mark != "" && !c.opts.DryRun {
		// The mark is no part of the manifest, whose fields the record names.
		request.Body = jsonval.With(request.Body, n.mark, "metadata", "annotations", fields.RecreateKey)
	}
	// A refusal may quote a Secret's value that was carried over.
	c.server.desired = n.input.Desired
	created, _, refusal := c.server.write(ctx, c.live, write{request: request, plan: n.plan})
	if refusal == nil {
		if n.applyWasRefused {
			c.server.Note(cluster.RefusesCreateWithVersion, n.input.Kind)
		}
		return settled{action: n.action, live: created, matches: n.plan}
	}

	switch next := c.getPast(ctx, request.Method, refusal); {
	case next == nil && request.Method == engine.Apply && refusal.ObjectsToResourceVersion():
		n.applyWasRefused = true
		return c.prepareCreate(n)
	case next == nil:
		return c.explain(refusal)
	case n.action == Created:
		return next
	case next == decide:
		// A new decision would be made without the old object.
		return c.prepareCreate(n)
	default:
		return awaitsFinalizers
	}
}
