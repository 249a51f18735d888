// Package set converges a whole set of objects: it applies the members in order, judges their
// readiness, and prunes or tears down what its inventory lists. Every write goes through package
// converge.
//
// Two rules make a set safe wherever a crash falls:
//
//   - Only an object that is both listed in the inventory and marked is ever deleted.
//   - An entry is written before its member is created, and removed only after the member is seen to
//     be gone, released or someone else's.
package set

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Sets converges sets. It is safe for concurrent use.
type Sets struct {
	Converger *converge.Converger

	// summaries and verdicts spare a set at rest from unpacking its inventory and converting its members.
	summaries memory.Table[*summary]
	verdicts  memory.Table[verdict]
}

// Name is what tells one set from another, beside the field manager.
type Name struct {
	// Parent is nil if there is none.
	Parent          intent.Object
	Name, Namespace string
}

// PrunePolicy says when former members are removed. The values are those of reconcile.PrunePolicy.
type PrunePolicy int

// The policies.
const (
	PruneWhenReady PrunePolicy = iota
	PruneWhenApplied
	PruneFirst
	PruneNever
)

// Spec is a set as the caller gave it, with the options of the call.
type Spec struct {
	Name
	Labels      map[string]string
	Finalizer   string
	Prune       PrunePolicy
	AllowEmpty  bool
	AllowDelete []schema.GroupKind
	Members     []Member

	// Options are those of the call. Each member's own include them.
	Options intent.Options
	// TakeOver has the sets that the call itself names in WithTakeOver.
	TakeOver []Name
	DryRun   bool
	// NeedsObjects is true if the caller will read more than the metadata of the members.
	NeedsObjects bool
}

// Member is one object of a Spec.
type Member struct {
	Object  intent.Object
	Options *intent.Options
	// TakeOver names the sets from which it may be taken.
	TakeOver []Name
	// Fault is an error in its options.
	Fault error
}

// Apply does all that can be done now to make the cluster hold exactly the members.
func (s *Sets) Apply(ctx context.Context, spec Spec) Result {
	p, err := s.newPass(spec)
	switch {
	case err != nil:
		return p.resultWithoutApplying(err, notItsTurn)
	case p.parent != nil && spec.Parent.GetDeletionTimestamp() != nil:
		return p.resultWithoutApplying(p.tearDown(ctx, false), "it is not applied, because the parent is being deleted")
	default:
		return p.result(p.apply(ctx))
	}
}

// Delete does all that can be done now to remove the members that the inventory lists.
func (s *Sets) Delete(ctx context.Context, spec Spec) Result {
	p, err := s.newPass(spec)
	if err == nil {
		err = s.Converger.Config.CheckShared(spec.Options)
	}
	if err == nil && len(spec.TakeOver) > 0 {
		_, err = p.takingOver(&member{}, intent.Member{}, spec.TakeOver)
		err = terminal.Mark(err)
	}
	if err == nil {
		err = p.tearDown(ctx, true)
	}
	return p.result(err)
}
