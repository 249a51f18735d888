package set

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// Watcher is told of every pass but a dry run.
type Watcher interface {
	// Watch calls run, and may add to its result.
	Watch(ctx context.Context, pass Pass, run func(context.Context) Result) Result
}

// Pass says whose pass is about to begin.
type Pass struct {
	// Parent is nil, and the rest zero, for a set that has none or cannot be told.
	Parent    intent.Object
	ParentID  intent.Identity
	Inventory plan.Key
	// Managers has the field manager and the earlier ones.
	Managers []string
}

func (s *Sets) watched(ctx context.Context, spec *Spec, run func(context.Context) Result) Result {
	if s.Watcher == nil || spec.DryRun {
		return run(ctx)
	}
	var pass Pass
	in := s.inputOf(spec)
	// The pass reports any error itself.
	if _ = in.readSet(); in.want.Parent != nil {
		pass = Pass{Parent: spec.Parent, ParentID: in.want.Parent.Identity, Inventory: in.want.Inventory(), Managers: in.want.Managers}
	}
	return s.Watcher.Watch(ctx, pass, run)
}

// Revision is one state of an object. With no ResourceVersion it is the object's end.
type Revision struct {
	UID             types.UID
	ResourceVersion string
}

func revisionIn(live *observe.Snapshot) Revision {
	return Revision{UID: live.UID(), ResourceVersion: live.Metadata().GetResourceVersion()}
}

// Written lists the revisions that the pass has made itself. Their events are no news.
func (r *Result) Written() []Revision {
	written := slices.Clip(r.written)
	for i := range r.Members {
		if outcome := &r.Members[i].Outcome; outcome.Action.IsWrite() && outcome.Live != nil {
			written = append(written, revisionIn(outcome.Live))
		}
	}
	return written
}

// noteWrite records a change that has succeeded. after has no snapshot if the read that follows a delete failed.
func (in *input) noteWrite(before *observe.Snapshot, after reading) {
	switch {
	case after.live == nil, in.hasMissed(before):
	case after.live.Exists():
		in.written = append(in.written, revisionIn(after.live))
	default:
		in.written = append(in.written, Revision{UID: before.UID()})
	}
}

// hasMissed reports whether a reading is of the parent, and has an edit that the members were not made from. An
// informer that lists again gives one event for that edit and our write together, so that event is news.
func (in *input) hasMissed(live *observe.Snapshot) bool {
	if in.spec.Parent == nil || live.UID() != in.want.Passed.UID {
		return false
	}
	read := revisionIn(live)
	return read.ResourceVersion != in.spec.Parent.GetResourceVersion() && !slices.Contains(in.written, read)
}
