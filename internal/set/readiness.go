package set

import (
	"context"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// verdict is a member's readiness at one revision, under one manifest and one set of rules.
type verdict struct {
	stamp uint64
	// unready is nil for a member that is ready, as most are.
	unready *ready.Verdict
}

// StateOf names a verdict's state.
func StateOf(v ready.Verdict) plan.State {
	switch v.State {
	case ready.Ready:
		return plan.Ready
	case ready.Failed:
		return plan.Failed
	default:
		return plan.Waiting
	}
}

func (r *runner) judgeContent(ctx context.Context, i int, live *observe.Snapshot) (v ready.Verdict, judged bool, err error) {
	in, key := r.members[i].intent, r.members[i].intent.Hash()
	// A fake client's revisions prove nothing, and neither do those of a dry run.
	isMemorable := live.UID() != "" && in.ReadinessDigest != 0 && !r.spec.DryRun
	stamp := jsonval.Mix(jsonval.Mix(uint64(live.Revision()), in.Digest), in.ReadinessDigest)
	if known, ok := r.sets.verdicts.Get(key, memory.Now()); ok && isMemorable && known.stamp == stamp {
		if known.unready != nil {
			return *known.unready, true, nil
		}
		return ready.Verdict{State: ready.Ready}, true, nil
	}
	if !r.converger.Observer.Of(in.Identity).TrustsForReadiness(live, in.Readiness.HasExpressions()) {
		return v, false, nil
	}

	vars := cel.Vars{Self: live.Object()}
	if in.Readiness.HasExpressions() {
		if vars, err = in.Variables(live.Object()); err != nil {
			return v, false, err
		}
	}
	declaresStatus, err := r.declaresStatus(ctx, i, live)
	if err != nil {
		return v, false, err
	}
	v = in.Readiness.Judge(ctx, in.Kind.GroupKind(), vars, declaresStatus)
	if isMemorable && ctx.Err() == nil {
		remembered := verdict{stamp: stamp}
		if unready := v; v.State != ready.Ready {
			remembered.unready = &unready
		}
		r.sets.verdicts.Put(key, memory.Now(), remembered)
	}
	return v, true, nil
}

// declaresStatus reports whether a controller is expected to write the status that a custom resource lacks.
func (r *runner) declaresStatus(ctx context.Context, i int, live *observe.Snapshot) (bool, error) {
	kind := r.members[i].intent.Kind
	if ready.IsBuiltIn(kind.GroupKind()) || !ready.HasNoStatus(live.Object()) {
		return false, nil
	}
	if ready.GoTypeDeclaresStatus(r.spec.Members[i].Object) {
		return true, nil
	}
	published, err := r.converger.Cluster.Schemas.Get(ctx, kind)
	return ready.SchemaDeclaresStatus(published.Type), err
}
