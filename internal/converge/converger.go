// Package converge has the one loop through which every write goes. A [Call] reads the live object and
// decides its directives. It then prepares a change, which writes nothing, and commits it.
//
// Each of these returns what comes next as a value, a step, and the loop in loop.go takes it.
package converge

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/observe"
)

// Converger makes live objects match intents. It is safe for concurrent use.
type Converger struct {
	Cluster  *cluster.Cluster
	Observer *observe.Observer
	Config   *intent.Config
	Policy   Policy

	// checkedOwners holds the last state of each owner that was read.
	checkedOwners memory.Table[checkedOwner]
	// hasValues says whether a recreate has values stored for an object, where that has been seen.
	hasValues memory.Table[bool]
	// sourceDigests has the last digest of each member that a workload restarts on.
	sourceDigests memory.Table[knownDigest]
}

// Forget frees what is remembered of an object, given as [intent.Identity.Hash]. manager is the one that has
// written it, if that is not the Config's.
func (c *Converger) Forget(object uint64, manager string) {
	c.checkedOwners.Delete(object)
	c.hasValues.Delete(object)
	c.sourceDigests.Delete(object)
	c.Observer.Forget(object, c.Config.Manager)
	c.Observer.Forget(object, manager)
}

// Policy is what the Applier's options say about writing.
type Policy struct {
	// DisablesSSA reports whether a kind must not be written by server-side apply.
	DisablesSSA func(schema.GroupKind) bool
	// Fails and Yields test for the managers with that conflict policy. Nil means that there are none.
	Fails, Yields func(manager string) bool
	// ForcesByName tests for the managers that have the policy Force by name, and not by default.
	ForcesByName func(manager string) bool
}

// Options say how one call runs.
type Options struct {
	DryRun bool
	// SkipCache reads the live object from the server.
	SkipCache bool
	// NeedsObject is true if the caller will read more than the metadata of Outcome.Live.
	NeedsObject bool
	// Applied has the sources that the same pass of a set has applied, by their positions in Intent.Sources.
	Applied map[int]AppliedSource
}

// Run does what a draft's purpose asks for, to an object outside a set. Beside an error, the Outcome
// holds what was known by then, and an Action only if that much was done.
func (c *Converger) Run(ctx context.Context, draft *intent.Draft, opts Options) (Outcome, error) {
	if draft.Purpose() == intent.Delete {
		// A cache that is filtered or behind would say that the object is gone, and it would stay for good.
		opts.SkipCache = true
	}
	call := c.Start(draft, opts)
	outcome, err := call.Decide(ctx)
	for outcome.Open != nil {
		outcome, err = call.Commit(ctx, Permit{Ties: outcome.Open.Decision.Ties(), MayRecreate: true})
	}
	call.End()
	return outcome, err
}
