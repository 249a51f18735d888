package set

import (
	"context"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/ready"
)

// verdict is a member's readiness at one revision, under one manifest and one set of rules.
type verdict struct {
	stamp uint64
	// unready is nil for a member that is ready, as most are.
	unready *ready.Verdict
}

// StateOf names a verdict's state.
func StateOf(v ready.Verdict) State {
	switch v.State {
	case ready.Ready:
		return Ready
	case ready.Failed:
		return Failed
	default:
		return Waiting
	}
}

// judge sets the state of a member that was applied without error. It is false if that takes a
// reading from the server.
func (p *pass) judge(ctx context.Context, m *member, outcome converge.Outcome) (judged bool, err error) {
	live, rules := outcome.Live, m.intent.Readiness
	v := ready.Verdict{State: ready.Ready}
	switch {
	case outcome.Action == converge.Deleted:
		v = ready.Verdict{State: ready.Waiting, Message: "it is being recreated"}
	case live == nil && !rules.OptsOut():
		v = ready.Verdict{State: ready.Waiting, Message: "it does not exist, and disable-reconciliation is true"}
	case live == nil:
	case live.Terminating():
		v = ready.Verdict{State: ready.Waiting, Message: terminatingMessage(live)}
	case outcome.Paused && p.isMarkedByAnotherSet(m, live):
		v = ready.Verdict{State: ready.Waiting, Message: "it is still a member of another set, because disable-reconciliation is true"}
	case rules.OptsOut(), !rules.HasExpressions() && ready.ByExistence(m.entry.GroupKind()):
	default:
		if v, judged, err = p.judgeContent(ctx, m, live); !judged {
			return false, err
		}
	}
	m.result.State, m.result.Message = StateOf(v), v.Message
	m.isApplied = outcome.Action != converge.Deleted && (live == nil || !live.Terminating())
	return true, nil
}

func (p *pass) judgeContent(ctx context.Context, m *member, live *observe.Snapshot) (v ready.Verdict, judged bool, err error) {
	in, key := m.intent, m.intent.Hash()
	// A fake client's revisions prove nothing, and neither do those of a dry run.
	isMemorable := live.UID() != "" && in.ReadinessDigest != 0 && !p.spec.DryRun
	stamp := jsonval.Mix(jsonval.Mix(uint64(live.Revision()), in.Digest), in.ReadinessDigest)
	if known, ok := p.sets.verdicts.Get(key, memory.Now()); ok && isMemorable && known.stamp == stamp {
		if known.unready != nil {
			return *known.unready, true, nil
		}
		return ready.Verdict{State: ready.Ready}, true, nil
	}
	if !p.converger.Observer.Of(in.Identity).TrustsForReadiness(live, in.Readiness.HasExpressions()) {
		return v, false, nil
	}

	vars := cel.Vars{Self: live.Object()}
	if in.Readiness.HasExpressions() {
		if vars, err = in.Variables(live.Object()); err != nil {
			return v, false, err
		}
	}
	declaresStatus, err := p.declaresStatus(ctx, m, live)
	if err != nil {
		return v, false, err
	}
	v = in.Readiness.Judge(ctx, in.Kind.GroupKind(), vars, declaresStatus)
	if isMemorable && ctx.Err() == nil {
		remembered := verdict{stamp: stamp}
		if unready := v; v.State != ready.Ready {
			remembered.unready = &unready
		}
		p.sets.verdicts.Put(key, memory.Now(), remembered)
	}
	return v, true, nil
}

// declaresStatus reports whether a controller is expected to write the status that a custom resource lacks.
func (p *pass) declaresStatus(ctx context.Context, m *member, live *observe.Snapshot) (bool, error) {
	if ready.IsBuiltIn(m.entry.GroupKind()) || !ready.HasNoStatus(live.Object()) {
		return false, nil
	}
	if ready.GoTypeDeclaresStatus(m.object) {
		return true, nil
	}
	published, err := p.converger.Cluster.Schemas.Get(ctx, m.intent.Kind)
	return ready.SchemaDeclaresStatus(published.Type), err
}

// waitForPausedRollouts holds back a pruning that waits for readiness. A paused workload is ready with
// its old spec, which may still name a former member.
func (p *pass) waitForPausedRollouts() {
	var paused []*member
	for m := range p.validMembers {
		isPausedAndReady := m.result.Outcome.Paused && m.result.State == Ready
		if isPausedAndReady && !m.intent.Readiness.OptsOut() && ready.MayRunPods(m.entry.GroupKind()) {
			paused = append(paused, m)
		}
	}
	if len(paused) == 0 || len(p.formerMembers()) == 0 {
		return
	}
	for _, m := range paused {
		m.result.State, m.result.Message = Waiting, "disable-reconciliation is true, so it may still use a former member"
	}
}
