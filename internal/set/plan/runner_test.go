package plan_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// This file does to the model what package set and package converge do to a cluster. Each pass is that
// of a new process, which remembers nothing by which to tell a stale cache.

// state is a cluster, and the pass that is under way in it.
type state struct {
	cluster
	// want is nil between two passes.
	want *plan.Want
	view *plan.View
	// passed is the parent that the pass was given, and seen has each settled member as the pass last saw it.
	passed *thing
	seen   [slots]*thing
	// wanted has the members that the parent has wanted ever since the pass began.
	wanted slotSet
	// rewritten has the objects that have been written since the revision that the pass read. One may be put
	// back as it was, but a server would give it another resourceVersion.
	rewritten slotSet
}

// request is one that reaches for the server. A list has the slot -1.
type request struct {
	isWrite bool
	slot    int
}

// mishap is what goes wrong with one request of a step.
type mishap uint8

const (
	noMishap mishap = iota
	requestFails
	requestIsForbidden
	replyIsLost
)

var errInjected = errors.New("injected failure")

// stepRun executes one step.
type stepRun struct {
	*model
	*state
	// mishap befalls the request at the position victim.
	mishap mishap
	victim int

	requests []request
	broken   *violation
}

func (m *model) startPass(s *state, manager string) {
	s.passed = s.cached(parentSlot)
	s.want = m.wantOf(wantKey{s.passed, s.finalizer, manager})
	s.view, s.wanted = plan.NewView(s.want), m.wantedBy(s.parent())
}

func (s *state) endPass() { *s = state{cluster: s.cluster} }

func (r *stepRun) run(step plan.Step) {
	switch step := step.(type) {
	case plan.Read:
		for _, target := range step.Targets {
			r.view.Learn(target.Key, r.read(r.slotOf(target.Key), step.Freshness))
		}
	case plan.List:
		r.view.LearnList(step, r.list(step))
	case plan.Decide:
		for _, i := range step.Members {
			r.view.LearnProgress(i, r.decide(i, step.Freshness))
		}
	case plan.Apply:
		for _, grant := range step {
			r.view.LearnProgress(grant.Member, r.apply(grant))
		}
	case plan.Changes:
		for _, change := range step {
			r.change(change)
		}
	case plan.Finish:
		r.endPass()
	}
}

// send reports whether a request has its effect, and the error that the caller gets.
func (r *stepRun) send(isWrite bool, slot int) (hasEffect bool, err error) {
	r.requests = append(r.requests, request{isWrite, slot})
	switch {
	case r.mishap == noMishap || r.victim != len(r.requests)-1:
		return true, nil
	case r.mishap == requestIsForbidden:
		return false, apierrors.NewForbidden(schema.GroupResource{}, "", errInjected)
	default:
		return r.mishap == replyIsLost, errInjected
	}
}

func factOfFailure[T any](err error) plan.Fact[T] {
	if apierrors.IsForbidden(err) {
		return plan.Fact[T]{Source: plan.Forbidden, Err: err}
	}
	return plan.Fact[T]{Source: plan.Unanswered, Err: err}
}

func (r *stepRun) read(slot int, how plan.Freshness) plan.Fact[plan.Object] {
	if slot < 0 {
		// The model has no object of that name, as in a namespace where the set never was.
		return plan.Fact[plan.Object]{Source: plan.Server}
	}
	if i, isMember := r.want.Position(r.keys[slot]); isMember && how != plan.FromServer && r.seen[slot] != nil {
		return plan.Fact[plan.Object]{Value: r.seen[slot].Object, Source: r.view.Members[i].Source}
	}
	if cached := r.cached(slot); how == plan.FromAnyCache || (how == plan.FromCache && cached.Exists) {
		r.rewritten &^= slotSet(0).with(slot)
		if cached != r.things[slot] {
			r.rewritten = r.rewritten.with(slot)
		}
		return plan.Fact[plan.Object]{Value: cached.Object, Source: plan.Cached}
	}
	if _, err := r.send(false, slot); err != nil {
		return factOfFailure[plan.Object](err)
	}
	r.rewritten &^= slotSet(0).with(slot)
	return plan.Fact[plan.Object]{Value: r.things[slot].Object, Source: plan.Server}
}

func (r *stepRun) list(query plan.List) plan.Fact[[]plan.Object] {
	if _, err := r.send(false, -1); err != nil {
		return factOfFailure[[]plan.Object](err)
	}
	fact := plan.Fact[[]plan.Object]{Source: plan.Server}
	for slot, key := range r.keys {
		if t := r.things[slot]; t.Exists && isAskedFor(query, key) {
			fact.Value = append(fact.Value, t.Object)
		}
	}
	return fact
}

func isAskedFor(query plan.List, key plan.Key) bool {
	return key.GroupKind() == query.Kind.GroupKind() && cmp.Or(query.Namespace, key.Namespace) == key.Namespace && cmp.Or(query.Name, key.Name) == key.Name
}

var errNoEvidence = errors.New("nothing shows that it is ours")

func (r *stepRun) decide(i int, how plan.Freshness) plan.Progress {
	member := r.want.Members[i]
	slot := r.slotOf(member.Key)
	r.seen[slot] = nil
	if cached := r.cached(slot); how == plan.FromCache && (!cached.Exists || cached.Marker.Set == r.want.ID) {
		how = plan.FromAnyCache
	} else {
		how = plan.FromServer
	}
	fact := r.read(slot, how)
	if fact.Err != nil {
		return plan.Progress{Phase: plan.Settled, Source: fact.Source, Verdict: plan.Failure(fact.Err)}
	}
	live := r.readings[fact.Value.Reading]
	progress := plan.Progress{Phase: plan.Open, Source: fact.Source, Live: &live.Object, Deletion: member.Deletion, IsDecided: true}
	if live.showsNoEvidence {
		progress.NoEvidence = errNoEvidence
	}
	return progress
}

func (r *stepRun) apply(grant plan.Grant) plan.Progress {
	progress, key := r.view.Members[grant.Member], r.want.Members[grant.Member].Key
	slot, live := r.slotOf(key), r.readings[progress.Live.Reading]
	wish, _ := r.wishFor(r.passed, key)
	progress.Phase, progress.Live, progress.Verdict = plan.Settled, nil, grant.Refusal
	if grant.Refusal.State != "" {
		return progress
	}
	if desired := r.desired(live, wish, grant); desired != live {
		if wish.frozen && live.Exists && progress.Source == plan.Cached {
			return r.decide(grant.Member, plan.FromServer)
		}
		hasEffect, err := r.send(true, slot)
		isOutdated := r.isOutdated(slot, live)
		if hasEffect && !isOutdated && !r.hasRoomFor(desired, live) {
			hasEffect, err = false, errors.New("its Namespace or its CRD is missing or terminating")
		}
		if hasEffect && !isOutdated {
			r.checkWrite(live, desired, progress.Seq)
			r.things[slot] = desired
		}
		switch {
		case err != nil:
			progress.Verdict = plan.Failure(err)
			return progress
		case isOutdated:
			return r.decide(grant.Member, plan.FromServer)
		}
		live, progress.Source = desired, plan.Server
	}
	r.seen[slot] = live
	progress.State, progress.IsApplied, progress.IsSkipped = plan.Ready, !live.Terminating, wish.frozen
	if live.Terminating || live.rollsOut {
		progress.Verdict = plan.Verdict{State: plan.Waiting, Message: "it is rolling out or terminating"}
	}
	progress.LetsOthersGo, progress.IsOffered = progress.State == plan.Ready, live.OfferedBy != ""
	return progress
}

func (r *stepRun) isOutdated(slot int, read *thing) bool {
	return r.things[slot] != read || (read.Exists && r.rewritten.has(slot))
}

// desired returns a member after its write.
func (r *stepRun) desired(live *thing, wish wish, grant plan.Grant) *thing {
	if live.Terminating {
		return live
	}
	t := *live
	if !live.Exists {
		t.Exists, t.UID = true, r.uid(t.key.Name)
	}
	if !live.Exists || !wish.frozen {
		t.rollsOut = t.rollsOut || t.uses != wish.uses
		t.uses, t.showsNoEvidence = wish.uses, false
	}
	t.Marker, _ = inventory.ReadMarker(grant.Marker, t.key)
	t.Owners = ownersAfter(grant, t.Owners)
	return r.intern(t)
}

func ownersAfter(grant plan.Grant, before []metav1.OwnerReference) []metav1.OwnerReference {
	owners := slices.DeleteFunc(slices.Clone(before), func(ref metav1.OwnerReference) bool { return grant.Drops(ref) || grant.Reference.Is(ref) })
	if grant.Reference != nil {
		owners = append(owners, grant.Reference.ControllerReference())
	}
	return owners
}

func (r *stepRun) hasRoomFor(t, before *thing) bool {
	for slot := range r.memberSlots {
		if isIn(t.key, r.keys[slot]) && !r.things[slot].isAlive() && !before.Exists {
			return false
		}
	}
	return true
}

func (r *stepRun) change(change plan.Change) {
	slot, fact := r.slotOf(change.Key), r.view.Objects[change.Key]
	from := r.readings[change.To.Reading]
	hasEffect, err := r.send(true, slot)
	isOutdated := r.isOutdated(slot, from)
	switch {
	case !hasEffect || isOutdated:
	case change.Verb == plan.Delete:
		r.checkDelete(from, fact)
		r.delete(&r.cluster, slot, change.Propagation)
	default:
		r.edit(&r.cluster, slot, func(t *thing) {
			t.Object = change.To
			if t.Exists = true; !from.Exists {
				t.UID = r.uid("inventory")
			}
		})
		r.checkWrite(from, r.things[slot], fact.Seq)
	}
	switch {
	case err != nil:
		r.view.LearnChange(change, err)
	case isOutdated:
		if fresh := r.read(slot, plan.FromServer); fresh.Err != nil {
			r.view.LearnChange(change, fresh.Err)
		} else {
			r.view.LearnRace(change.Key, fresh.Value)
		}
	case change.Verb == plan.Delete:
		r.view.LearnChange(change, nil)
		if kinds.GrantsAccess(change.GroupKind()) {
			r.view.Learn(change.Key, plan.Fact[plan.Object]{Value: r.absent(slot).Object, Source: plan.Server})
		} else {
			r.view.Learn(change.Key, r.read(slot, plan.FromServer))
		}
	default:
		change.To.Reading = r.things[slot].Reading
		r.view.LearnChange(change, nil)
	}
}

// maxSteps bounds a pass that nothing disturbs.
const maxSteps = 200

// wholePass runs a pass with nothing in between, and returns its end and its requests.
func (m *model) wholePass(c *cluster, manager string) (_ plan.Finish, _ *plan.View, requests []request, _ *violation) {
	s := &state{cluster: *c}
	defer func() { *c = s.cluster }()
	m.startPass(s, manager)
	for range maxSteps {
		step, view := plan.Next(s.want, s.view), s.view
		run := &stepRun{model: m, state: s}
		run.run(step)
		requests = append(requests, run.requests...)
		if finish, isOver := step.(plan.Finish); isOver || run.broken != nil {
			return finish, view, requests, run.broken
		}
	}
	return plan.Finish{}, nil, nil, &violation{10, fmt.Sprintf("a pass has not ended after %d steps", maxSteps)}
}
