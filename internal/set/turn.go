package set

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// This file takes a member the same way as a single object, in two halves with the planner in between.

// turn is what came of one half. The reading is set for an open member.
type turn struct {
	plan.Progress
	reading *reading
}

func (r *runner) learnTurn(i int, t turn) {
	if t.reading != nil {
		live := r.keep(*t.reading).Value
		t.Live = &live
	}
	r.view.LearnProgress(i, t.Progress)
}

func (r *runner) decide(ctx context.Context, do requests, i int, how plan.Freshness) turn {
	m := &r.members[i]
	if r.want.Members[i].Unscoped {
		return r.turnOf(ctx, do, i, converge.Outcome{Identity: m.outcome.Identity}, m.notServed)
	}
	m.call = r.converger.Start(m.draft, converge.Options{
		DryRun: r.spec.DryRun, NeedsObject: r.spec.NeedsObjects, SkipCache: how == plan.FromServer, Applied: r.appliedSources(m),
	})
	outcome, err := m.call.Decide(ctx)
	return r.turnOf(ctx, do, i, outcome, err)
}

func (r *runner) apply(ctx context.Context, do requests, grant plan.Grant) turn {
	m := &r.members[grant.Member]
	if grant.Refusal.State != "" {
		progress := r.view.Members[grant.Member]
		progress.Phase, progress.Verdict = plan.Settled, grant.Refusal
		if progress.Err == nil {
			m.outcome.Action = converge.Skipped
		}
		return turn{Progress: do.settle(m, progress)}
	}
	grant.Label = r.label
	outcome, err := m.call.Commit(ctx, converge.Permit{Ties: grant.Ties, MayRecreate: grant.MayRecreate})
	return r.turnOf(ctx, do, grant.Member, outcome, err)
}

func (r *runner) turnOf(ctx context.Context, do requests, i int, outcome converge.Outcome, err error) turn {
	m, before := &r.members[i], &r.view.Members[i]
	*m.outcome = outcome
	t := turn{Progress: plan.Progress{Phase: plan.Settled, Source: plan.Server, Deletion: before.Deletion, IsDecided: before.IsDecided}}
	if outcome.Action != "" || outcome.Open != nil {
		t.Deletion.Strategy, t.Deletion.Paused, t.IsDecided = outcome.DeletionStrategy, outcome.Paused, true
	}
	isEnough := true
	if outcome.Open != nil {
		isEnough = r.open(i, &t)
	} else if m.endCall(); err == nil {
		isEnough, err = r.judge(ctx, i, &t.Progress)
	}
	switch {
	case err != nil:
		r.note(ctx, err)
		t.Verdict = m.verdictOf(err)
		if refusal := (*cluster.Refusal)(nil); errors.As(err, &refusal) && refusal.Verb == "read" {
			t.Source = sourceOfFailure(err)
		}
	case !isEnough:
		return r.decide(ctx, do, i, plan.FromServer)
	}
	if t.Phase == plan.Settled {
		t.Progress = do.settle(m, t.Progress)
	}
	return t
}

func (m *member) endCall() {
	if m.call != nil {
		m.call.End()
		m.call = nil
	}
}

// open describes a member that waits for its Grant. It is false if that takes a reading from the server.
func (r *runner) open(i int, t *turn) (isEnough bool) {
	m := &r.members[i]
	open := m.outcome.Open
	found := readingOf(m.intent.Identity, open.Live)
	live, metadata := &found.Value, open.Live.Metadata()
	if edit, wasEdited := r.view.Attempts[r.want.Members[i].Key]; wasEdited && r.spec.DryRun {
		// The server has not seen that edit.
		live.Owners = edit.To.Owners
	}
	if kind := m.intent.Kind.GroupKind(); kinds.MayOwnData(kind) {
		// A manifest that cannot be built fails the call later.
		desired, _ := open.Decision.Desired()
		live.OwnsData = live.OwnsData || kinds.OwnsData(kind, desired)
	}
	t.Phase, t.Source, t.NeedsRecreate, t.reading = plan.Open, found.Source, open.NeedsRecreate, &found

	isClaimed := live.Exists && live.Marker.Set != r.want.ID
	if isClaimed {
		owners := []*intent.Owner{r.want.Parent}
		for _, from := range r.want.Members[i].TakeOver {
			owners = append(owners, from.Parent)
		}
		t.NoEvidence = m.intent.CheckEvidence(metadata, owners...)
		live.Managers = managersOf(open.Live)
	}
	if !live.Exists && open.Live.Cached() && r.mayLackLabel(i) {
		return false
	}
	// A cache may hide who wrote an object, or what a StatefulSet does with its claims.
	mayHideTies := isClaimed || (open.Live.MetadataOnly() && kinds.MayOwnData(m.intent.Kind.GroupKind()))
	return !open.Live.Cached() || !mayHideTies || m.outcome.Paused
}

// mayLackLabel reports whether a member that the filtered cache lacks may well exist without the label.
// That of any other is found out by its create, which fails on an object that exists.
func (r *runner) mayLackLabel(i int) bool {
	if r.label == "" {
		return false
	}
	if r.members[i].outcome.Paused {
		return true
	}
	stored := r.view.Objects[r.want.Inventory()].Value
	if r.foundInventory != nil {
		stored = *r.foundInventory
	}
	_, isListed := stored.Inventory.Entries[r.want.Members[i].Key]
	return isListed || (stored.Exists && stored.Digest == r.want.Digest)
}

// judge sets the state of a member that was applied without error. It is false if that takes a reading
// from the server.
func (r *runner) judge(ctx context.Context, i int, progress *plan.Progress) (isEnough bool, err error) {
	m := &r.members[i]
	outcome, live, rules, kind := m.outcome, m.outcome.Live, m.intent.Readiness, m.intent.Kind.GroupKind()
	v := ready.Verdict{State: ready.Ready}
	switch {
	case outcome.Action == converge.Deleted:
		v = ready.Verdict{State: ready.Waiting, Message: "it is being recreated"}
	case live == nil && !rules.OptsOut():
		v = ready.Verdict{State: ready.Waiting, Message: "it does not exist, and disable-reconciliation is true"}
	case live == nil:
	case live.Terminating():
		v = ready.Verdict{State: ready.Waiting, Message: plan.TerminatingMessage(live.Metadata().GetFinalizers())}
	case rules.OptsOut(), !rules.HasExpressions() && ready.ByExistence(kind):
	default:
		if v, isEnough, err = r.judgeContent(ctx, i, live); !isEnough {
			return false, err
		}
	}
	progress.Verdict = plan.Verdict{State: StateOf(v), Message: v.Message}
	progress.IsApplied = outcome.Action != converge.Deleted && (live == nil || !live.Terminating())
	progress.IsSkipped = outcome.Action == converge.Skipped
	progress.RunsOldSpec = outcome.Paused && !rules.OptsOut() && ready.MayRunPods(kind)
	if live != nil {
		progress.IsOffered = live.Annotation(kinds.OfferKey) != ""
		if live.Cached() {
			progress.Source = plan.Cached
		}
	}
	return true, nil
}

// verdictOf tells a member that has failed from one that cannot be written yet.
func (m *member) verdictOf(err error) plan.Verdict {
	if meta.IsNoMatchError(err) && m.isDefinedInSet() {
		return plan.Verdict{State: plan.Waiting, Message: notInDiscovery}
	}
	return plan.Failure(err)
}

const notInDiscovery = "its kind is not in discovery yet"

func (m *member) isDefinedInSet() bool {
	return m.definition != nil &&
		(m.definition.intent.Kind.GroupKind() == kinds.APIService || slices.Contains(kinds.ServedBy(m.definition.manifest()), m.intent.Kind))
}

func (r *runner) settle(_ *member, progress plan.Progress) plan.Progress {
	progress.LetsOthersGo = progress.State == plan.Ready
	return progress
}
