package set

import (
	"context"
	"fmt"
	"slices"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// Control has the functions of a controller whose own resource is the set's parent and owner.
type Control struct {
	// Desired returns the members. It is not called for a parent that is paused or terminating.
	Desired func() ([]Member, error)
	// Finalize cleans up outside the cluster. It may be nil.
	Finalize func() (done bool, err error)
}

// Control is Apply for a Spec without members. The parent gets a finalizer whenever the set needs one,
// and lends only the directives that are a user's to set.
func (s *Sets) Control(ctx context.Context, spec Spec, control Control) Result {
	spec.control = &control
	return s.watched(ctx, &spec, func(ctx context.Context) Result {
		in := s.inputOf(&spec)
		if refusal := in.read(ctx); refusal != nil {
			return s.refuse(ctx, in, *refusal)
		}
		if in.want.Teardown {
			return s.converge(ctx, &spec, false)
		}
		// Desired may make what Finalize cleans up, so the finalizer comes first.
		if control.Finalize != nil && !slices.Contains(spec.Parent.GetFinalizers(), in.want.Finalizer) {
			if held := s.runTask(ctx, in, plan.OnlyHolds); !held.Done {
				return s.refuse(ctx, in, held)
			}
		}
		members, err := control.Desired()
		if err != nil {
			return s.refuse(ctx, in, plan.Finish{Err: err})
		}
		spec.Members = members
		result := s.converge(ctx, &spec, false)
		result.written = append(result.written, in.written...)
		return result
	})
}

// finalize goes on with a teardown that has halted for Control.Finalize.
//
// Finalize may need members, such as a Secret with credentials, so it cannot be called again once they
// start to go. Nor does any sign of orphan propagation outlast the inventory. So an annotation on the
// parent says that it is done or moot, and lasts as long as the finalizer.
func (r *runner) finalize(ctx context.Context, halted plan.Finish) plan.Finish {
	parent := plan.Target{Key: inventory.KeyOf(r.want.Parent.Identity), Version: r.want.Parent.Kind.Version}
	keyUnder := func(manager string) string {
		return fields.RecordPrefix + "/finalized-" + string(r.want.IDUnder(manager))
	}
	// The uid keeps a copy of the parent from inheriting it.
	value := "uid=" + string(r.want.Parent.UID)

	live := r.readings[r.view.Objects[parent.Key].Value.Reading].live
	if !slices.ContainsFunc(r.want.Managers, func(manager string) bool { return live.Annotation(keyUnder(manager)) == value }) {
		var err error
		isDone := halted.Halt == plan.FinalizeIsMoot
		if !isDone {
			isDone, err = r.spec.control.Finalize()
		}
		if isDone && err == nil {
			err = r.annotate(ctx, parent, keyUnder(r.want.Managers[0]), value)
		}
		if !isDone || err != nil {
			halted.Err = err
			return halted
		}
		// That may have taken long.
		r.view = plan.NewView(&r.want)
	}
	r.want.Finalizes = false
	return r.run(ctx, r)
}

func (r *runner) annotate(ctx context.Context, target plan.Target, key, value string) error {
	found := r.read(ctx, target, plan.FromServer)
	if !found.Value.Exists || found.Value.UID != r.want.Parent.UID {
		return found.Err
	}
	edit := func(metadata map[string]any) {
		metadata["annotations"] = jsonval.With(jsonval.Map(metadata, "annotations"), value, key)
	}
	after, err := r.converger.Revise(ctx, r.converger.Config.Named(found.id, fields.SetFinalizerManager), found.live, converge.Revision{EditMetadata: edit})
	if err != nil {
		return r.about(target, fmt.Errorf("to note that Finalize is done: %w", err))
	}
	r.noteWrite(found.live, reading{live: after})
	return nil
}
