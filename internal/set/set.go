// Package set converges a whole set of objects. It turns the caller's set into a [plan.Want], and runs
// the steps of [plan.Next] on a cluster. Every rule about when to write or delete is in package plan,
// and every write goes through package converge.
package set

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/restart"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// Sets converges sets. It is safe for concurrent use.
type Sets struct {
	Converger *converge.Converger
	// Label is the value of [fields.LabelKey] on members and inventories, or "" for none. With one, the
	// cache is taken to be filtered by it.
	Label string
	// Watcher may be nil.
	Watcher Watcher

	// These spare a set at rest from unpacking its inventory and converting its members.
	summaries memory.Table[*summary]
	verdicts  memory.Table[verdict]
	usages    memory.Table[usage]
	// unseenWrites has, for a workload that a pass could not apply, what that pass did to each of its sources.
	unseenWrites memory.Table[map[intent.Identity]restart.Write]
}

// Name is what tells one set from another, beside the field manager.
type Name struct {
	// Parent is nil if there is none.
	Parent          intent.Object
	Name, Namespace string
}

// Spec is a set as the caller gave it, with the options of the call.
type Spec struct {
	Name
	Labels      map[string]string
	Finalizer   string
	Prune       plan.PrunePolicy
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

	// control is nil outside [Sets.Control].
	control *Control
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
	return s.watched(ctx, &spec, func(ctx context.Context) Result { return s.converge(ctx, &spec, false) })
}

// Delete does all that can be done now to remove the members that the inventory lists.
func (s *Sets) Delete(ctx context.Context, spec Spec) Result {
	return s.watched(ctx, &spec, func(ctx context.Context) Result { return s.converge(ctx, &spec, true) })
}

func (s *Sets) inputOf(spec *Spec) *input {
	return &input{converger: s.Converger, spec: spec, label: s.Label, results: make([]MemberResult, len(spec.Members))}
}

func (s *Sets) converge(ctx context.Context, spec *Spec, isDelete bool) Result {
	in := s.inputOf(spec)
	in.want.Explicit = isDelete
	if refusal := in.read(ctx); refusal != nil {
		return s.refuse(ctx, in, *refusal)
	}
	r := &runner{sets: s, input: in, view: plan.NewView(&in.want)}
	if spec.DryRun {
		return in.result(r.view, r.run(ctx, dryRunner{r}))
	}
	defer r.rememberUnseenWrites()
	finish := r.run(ctx, r)
	if finish.Halt == plan.FinalizeIsDue || finish.Halt == plan.FinalizeIsMoot {
		finish = r.finalize(ctx, finish)
	}
	return in.result(r.view, finish)
}

// refuse ends a call that cannot come to its members. A set that is to be orphaned still loses its owner
// references, since the owner's deletion may be next, and the garbage collector waits for no repair. And a
// parent that came with the finalizer gets an inventory, which alone would show a deletion with orphan propagation.
func (s *Sets) refuse(ctx context.Context, in *input, finish plan.Finish) Result {
	w := &in.want
	run := func(task plan.Task) {
		if err := s.runTask(ctx, in, task).Err; err != nil {
			finish.Err = errors.Join(finish.Err, err)
		}
	}
	if w.Orphans || w.ParentOrphans {
		run(plan.OnlyDisowns)
	}
	if w.Finalizes && slices.Contains(w.Passed.Finalizers, w.Finalizer) && !w.Teardown && !finish.Paused {
		run(plan.OnlyHolds)
	}
	return in.result(&plan.View{}, finish)
}

// runTask makes a pass without the members of an input that has been read.
func (s *Sets) runTask(ctx context.Context, of *input, task plan.Task) plan.Finish {
	in := &input{converger: of.converger, spec: of.spec, label: of.label, want: of.want}
	w := &in.want
	w.Task, w.Members, w.Digest, w.Teardown, w.AllowEmpty, w.Prune = task, nil, 0, false, true, plan.PruneNever
	w.Complete()
	r := &runner{sets: s, input: in, view: plan.NewView(w)}
	if in.spec.DryRun {
		return r.run(ctx, dryRunner{r})
	}
	finish := r.run(ctx, r)
	of.written = append(of.written, in.written...)
	return finish
}
