package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
)

func (p *pass) pruneFirst() Step {
	if p.want.Prune != PruneFirst {
		return nil
	}
	return p.prune(p.former())
}

// pruneLast prunes once the members are as far as the policy asks.
func (p *pass) pruneLast() Step {
	policy := p.want.Prune
	isNotFarEnough := func(progress Progress) bool {
		mustLetOthersGo := policy == PruneWhenReady || progress.State == Failed
		return !progress.IsApplied || (mustLetOthersGo && !progress.LetsOthersGo) || p.holdsBackPruning(progress)
	}
	switch {
	case policy == PruneFirst, policy == PruneNever, len(p.former()) == 0, slices.ContainsFunc(p.view.Members, isNotFarEnough):
		return nil
	case policy == PruneWhenReady && p.has(holdsWhatIsUsed):
		// A former member that is in use may stay for ever, so the cache is enough to find that out.
		if step := p.findUses(); step != nil {
			return step
		}
	}
	unused := filter(p.former(), func(e Entry) bool { return p.held[e.Key] == use{} })
	// A cached member may look ready, or look as if it had moved on, only because the copy is old.
	var cached []int
	for i := range p.want.Members {
		if p.want.Members[i].MayUseOthers && p.view.Members[i].Source == Cached {
			cached = append(cached, i)
		}
	}
	if len(unused) > 0 && len(cached) > 0 && p.has(judgesUsersByServer) {
		return Decide{Members: cached, Freshness: FromServer}
	}
	return p.prune(unused)
}

// holdsBackPruning is for a paused member that is ready with its old spec.
func (p *pass) holdsBackPruning(progress Progress) bool {
	return progress.RunsOldSpec && p.want.Prune == PruneWhenReady && len(p.former()) > 0
}

func (p *pass) prune(former []Entry) Step {
	if len(former) == 0 {
		return nil
	}
	return first(func() Step { return p.requireCurrentParent(0) }, p.confirmInventory, func() Step { return p.remove(former) })
}

// firstBatch is small, so that even a pass with a short deadline gets to write down what it has removed.
const firstBatch = 8

// remove takes former members turn by turn, each turn once the one before is gone.
func (p *pass) remove(former []Entry) Step {
	var unread []Entry
	var changes Changes
	var finished []Removal
	handled := len(p.view.Forgotten)
	for _, turn := range inTurns(former, p.turnToRemove) {
		isClear := true
		for _, e := range turn {
			if !p.view.Objects[e.Key].isEnough(p.formerFreshness()) {
				unread, isClear = append(unread, e), false
				continue
			}
			handled++
			removal, step := p.removalOf(e)
			if change, isChange := step.(Changes); isChange {
				changes = append(changes, change...)
			} else if step != nil && len(changes) == 0 {
				return step
			}
			if removal.isFinished() {
				finished = append(finished, removal)
			}
			// A terminating Namespace holds up no later turn, because it empties without those members.
			isLeaving := !p.view.Objects[e.Key].Value.Exists || e.GroupKind() == kinds.Namespace
			isClear = isClear && (removal.isFinished() || (removal.State == Deleting && isLeaving))
		}
		if !isClear {
			break
		}
	}
	switch {
	case len(changes) > 0:
		return changes
	case len(unread) > 0 && (len(finished) < max(firstBatch, len(p.view.Forgotten)) || len(p.sources) == 0):
		return p.readAll(nextBatch(unread, handled, firstBatch), p.formerFreshness())
	default:
		return p.forget(finished)
	}
}

// formerFreshness is FromServer, because a cache may show a marked object as gone, or as a stranger's.
func (p *pass) formerFreshness() Freshness {
	if p.has(readsFormerFromServer) {
		return FromServer
	}
	return FromCache
}

var notItsTurn = Verdict{State: Blocked, Message: "its turn to be removed has not come"}

// removalOf says how far a former member has come, and the step that would take it further.
func (p *pass) removalOf(e Entry) (Removal, Step) {
	verdict, step := p.removalVerdict(e)
	switch finish, hasFailed := step.(Finish); {
	case hasFailed && apierrors.IsForbidden(finish.Err):
		verdict, step = Failure(fmt.Errorf("%w; grant that, since it stays in the inventory until it is seen to be gone or released", finish.Err)), nil
	case hasFailed:
		verdict, step = Failure(finish.Err), nil
	case step != nil:
		verdict = notItsTurn
	}
	return Removal{Entry: e, Verdict: verdict, IsKept: p.whyKept(e, Object{}) != ""}, step
}

func (p *pass) removalVerdict(e Entry) (Verdict, Step) {
	live, step := p.read(targetOf(e), p.formerFreshness(), 0)
	done, isDone := p.view.hasDone(e.Key)
	switch fact := p.view.Objects[e.Key]; {
	case apierrors.IsMethodNotSupported(fact.Err):
		// Some kinds, such as TokenReview, store no objects. Their entries would otherwise stay for ever.
		return Verdict{State: Released, Message: "it is dropped from the set, because the server reads no objects of its kind"}, nil
	case e.Paused && fact.Err != nil && !p.orphans(e) && !kinds.MayHoldData(e.GroupKind()):
		return Verdict{State: Released, Message: notTouchedWhilePaused}, nil
	case step != nil:
		return Verdict{}, step
	case isDone && done.Why != "":
		return Verdict{State: Released, Message: done.Why}, nil
	case isDone && done.Verb == Delete && live.Terminating:
		return Verdict{State: Deleting, Message: TerminatingMessage(live.Finalizers)}, nil
	case !live.Exists:
		return Verdict{State: Gone}, nil
	case isDone && done.Verb == Delete:
		// A later generation of the parent may have created it, so it is left to the next pass.
		return Verdict{State: Deleting, Message: "it was deleted, and exists again"}, nil
	case e.Paused:
		return p.leavePaused(e, live)
	}

	switch retention, why, step := p.retentionOf(e, live); {
	case step != nil:
		return Verdict{}, step
	case retention == dropped:
		return Verdict{State: Released, Message: "it is dropped from the set and not touched, because " + why}, nil
	case retention == released:
		return p.release(e, live, why)
	default:
		return p.delete(e, live)
	}
}

const notTouchedWhilePaused = "it is not touched, because disable-reconciliation is true"

// leavePaused leaves a paused former member alone, unless the garbage collector would then delete one
// that must outlive the owner.
func (p *pass) leavePaused(e Entry, live Object) (Verdict, Step) {
	isToOwner := p.isToOurOwner(e.Key)
	switch {
	case !p.isMarked(live) || !live.hasReference(isToOwner):
		return Verdict{State: Released, Message: notTouchedWhilePaused}, nil
	case p.outlivesOwner(e, live):
		return Verdict{}, p.change(Change{Target: targetOf(e), Verb: EditMetadata, To: live.withoutReferences(isToOwner),
			Why: "it loses only its reference to the owner, because disable-reconciliation is true"})
	default:
		return Verdict{State: Released, Message: notTouchedWhilePaused +
			"; the garbage collector will still delete it with the owner, unless you remove its owner reference"}, nil
	}
}

func (p *pass) release(e Entry, live Object, why string) (Verdict, Step) {
	holdsReleased := why == holdsFormerMember
	to := live.withoutReferences(func(ref metav1.OwnerReference) bool {
		owner := p.formerMemberNamedBy(ref, e.Key)
		return p.isToOurOwner(e.Key)(ref) || (owner != nil && p.whyKept(*owner, Object{}) == "")
	})
	// Without the verb bind, the server answers a write to a binding whose role is gone with 404, unless only
	// owner references or finalizers change. So the marker stays, and means nothing without an entry.
	// See IsOnlyMutatingGCFields in https://github.com/kubernetes/kubernetes/blob/135f88469513/pkg/registry/rbac/helpers.go
	if attempt := p.view.Attempts[e.Key]; apierrors.IsNotFound(attempt.Err) && attempt.To.Marker.Set == "" {
		why = "it is released but keeps its marker, which the server does not let us remove; it is not deleted, because " + why
		if to.hasMetadataOf(live) {
			return Verdict{State: Released, Message: why}, nil
		}
		return Verdict{}, Changes{{Target: targetOf(e), Verb: EditMetadata, To: to, Why: why}}
	}
	why = "it is released instead of deleted, because " + why
	for _, service := range kinds.ServicesCalledBy(live.Content) {
		if _, isWanted := p.want.index[keyOfReference(service)]; !isWanted && e.GroupKind() == kinds.CRD {
			why += "; without its conversion webhook, " + keyOfReference(service).String() + ", its objects can be read only in their stored version"
		}
	}
	to.Marker, to.OfferedBy = inventory.Marker{}, ""
	// The inventory may go, and a later set would not know what was released in this Namespace.
	to.Borrowed = to.Borrowed || holdsReleased
	return Verdict{}, p.change(Change{Target: targetOf(e), Verb: EditMetadata, To: to, Why: why})
}

// delete chooses the propagation. A workload is gone only when its pods are, and they may need what goes
// after it. Foreground deletion waits for them with no right on Pods, but never ends without a garbage
// collector or with a dead node. So it is given only as long as the pods are.
// See https://kubernetes.io/docs/concepts/architecture/garbage-collection/#foreground-deletion
func (p *pass) delete(e Entry, live Object) (Verdict, Step) {
	pods, isWorkload := kinds.PodsOf(e.GroupKind(), live.Content)
	asksForForeground := e.Strategy == annotations.Foreground
	// The timestamp is rounded down to a second.
	hasWaitedForPods := isWorkload && slices.Contains(live.Finalizers, metav1.FinalizerDeleteDependents) &&
		p.want.Now.After(live.DeletedAt.Add(pods.Grace+time.Second))
	goesLater := func(other Entry) bool {
		return turnToDelete(other).compare(turnToDelete(e)) > 0 && p.whyKept(other, Object{}) == "" && p.held[other.Key] == use{}
	}
	change := Change{Target: targetOf(e), Verb: Delete, To: live, Propagation: metav1.DeletePropagationBackground}
	switch {
	case live.Terminating && (asksForForeground || !hasWaitedForPods):
		return Verdict{State: Deleting, Message: TerminatingMessage(live.Finalizers)}, nil
	case live.Terminating:
		// A second delete would take the finalizer off too, but the server then fails its precondition.
		// See Store.Delete in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
		change.Verb, change.To = EditMetadata, live.withFinalizers("", metav1.FinalizerDeleteDependents)
		change.To.Exists = len(change.To.Finalizers) > 0
	case asksForForeground, pods.Exist && slices.ContainsFunc(p.former(), goesLater):
		change.Propagation = metav1.DeletePropagationForeground
	}
	return Verdict{}, p.change(change)
}

// removals reports on all former members, in the order of their turns.
func (p *pass) removals() []Removal {
	if p.want.Prune == PruneNever && !p.want.Teardown {
		return nil
	}
	all := maps.Clone(p.view.Forgotten)
	for _, e := range p.former() {
		if use, isHeld := p.held[e.Key]; isHeld {
			all[e.Key] = use.removalOf(e)
		} else if _, isForgotten := all[e.Key]; !isForgotten {
			all[e.Key], _ = p.removalOf(e)
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Removal) int {
		return cmp.Or(turnToDelete(a.Entry).compare(turnToDelete(b.Entry)), a.Compare(b.Key))
	})
}
