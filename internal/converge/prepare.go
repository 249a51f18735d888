package converge

import (
	"cmp"
	"context"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
)

// prepare returns the change to commit, or the step to take instead. It reads and makes dry runs where the
// situation lacks a fact, and it writes nothing.
func (c *Call) prepare(ctx context.Context) step {
	c.outcome = c.decided()
	switch {
	case c.intent.Purpose == intent.Revise:
		return c.checkVersions(ctx, c.prepareRevision())
	case c.intent.Purpose == intent.Delete:
		return c.checkVersions(ctx, c.prepareDelete())
	case c.decision.Skip == annotations.SkipTerminating:
		c.outcome.RequeueAfter = Sooner(c.outcome.RequeueAfter, WhileDeleting)
		return carrier{c}.follow(ctx, c.checkVersions(ctx, c.releaseDroppedFinalizers()))
	case c.decision.Skip != 0:
		return c.checkVersions(ctx, c.prepareSkip())
	}

	if refused := c.admit(); refused != nil {
		return refused
	}
	if !c.subject.TrustsContent(c.live) {
		return readFromServer
	}
	if hasRead, err := c.sources.confirm(ctx, c.live); err != nil {
		return failure{err}
	} else if hasRead {
		// The object may be known to match the sources as the server has them.
		if c.intent = c.sources.intent(); c.subject.Recall(c.intent, &c.decision, c.live) {
			return knownToMatch
		}
	}
	input, err := c.checkedInput(ctx)
	if err != nil {
		return failure{err}
	}
	if refused := c.guardReferences(ctx, input.Desired); refused != nil {
		return refused
	}
	if c.live.Exists() {
		return c.checkVersions(ctx, c.prepareUpdate(ctx, input))
	}
	create := creation{input: input, action: Created}
	if next := (carrier{c}).deliver(ctx, &create); next != nil {
		return next
	}
	return c.prepareCreate(create)
}

// checkedInput returns the engine's input, with the desired object as the server will read it.
func (c *Call) checkedInput(ctx context.Context) (engine.Input, error) {
	input, err := c.input()
	if err != nil {
		return input, err
	}
	var whyPodsRestart string
	input.Desired, whyPodsRestart = c.sources.stamp(input.Desired, input.Live)
	c.outcome.Reason += whyPodsRestart
	check := schemaCheck{kind: &c.kind, intent: c.intent, strategy: c.decision.Strategy, live: c.live, desired: input.Desired, outcome: &c.outcome}
	if input.Type, input.Desired, err = check.run(ctx); err != nil {
		return input, err
	}
	c.server.desired = input.Desired
	c.outcome.Warn(input.WarnOfPaths()...)
	return input, nil
}

// checkVersions passes a step on, unless it is a write that would wipe the managedFields of a custom
// resource. See [Call.probeVersions].
func (c *Call) checkVersions(ctx context.Context, next step) step {
	switch next := next.(type) {
	case *update:
		if next.plan.Request.Method != engine.Apply {
			return cmp.Or[step](c.probeVersions(ctx), next)
		}
	case plainWrite, handOver:
		return cmp.Or(c.probeVersions(ctx), next)
	}
	return next
}
