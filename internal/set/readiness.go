package set

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/cluster"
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
	declaresStatus, isKnown, err := r.declaresStatus(ctx, i, live)
	if err != nil {
		return v, false, err
	}
	v = in.Readiness.Judge(ctx, in.Kind.GroupKind(), vars, declaresStatus)
	if !isKnown && v.State == ready.Waiting {
		v.Message += "; the server shows no schema that would tell whether it gets one, so " + r.converger.Cluster.Schemas.Advice()
	}
	if isMemorable && isKnown && ctx.Err() == nil {
		remembered := verdict{stamp: stamp}
		if unready := v; v.State != ready.Ready {
			remembered.unready = &unready
		}
		r.sets.verdicts.Put(key, memory.Now(), remembered)
	}
	return v, true, nil
}

// declaresStatus reports whether a controller is expected to write the status that a custom resource lacks.
// If the server withholds all schemas, one is expected wherever discovery allows it, since pruning rests on the answer.
func (r *runner) declaresStatus(ctx context.Context, i int, live *observe.Snapshot) (declares, isKnown bool, _ error) {
	kind, given, server := r.members[i].intent.Kind, r.spec.Members[i].Object, r.converger.Cluster
	if ready.IsBuiltIn(kind.GroupKind()) || !ready.HasNoStatus(live.Object()) {
		return false, true, nil
	}
	if ready.GoTypeDeclaresStatus(given) {
		return true, true, nil
	}
	published, err := server.Schemas.Get(ctx, kind)
	_, isUnstructured := given.(runtime.Unstructured)
	if err != nil || !published.IsWithheld || !isUnstructured {
		return ready.SchemaDeclaresStatus(published.Type), true, err
	}
	resource, err := server.Resources.Get(ctx, kind)
	return resource.Status != cluster.Absent, false, err
}
