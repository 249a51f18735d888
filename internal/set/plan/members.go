package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/printable"
)

// MaxConcurrency bounds the requests of one pass that are under way at the same time.
const MaxConcurrency = 16

// applyMembers applies the readiness groups in order, each once all lower ones are ready.
func (p *pass) applyMembers() Step {
	lastGroup := math.MaxInt
	for _, stage := range p.want.stages {
		group := p.want.Members[stage[0]].ReadinessGroup
		if group > lastGroup {
			break
		}
		if step := p.applyStage(stage); step != nil {
			return step
		}
		if slices.ContainsFunc(stage, p.holdsBack) {
			lastGroup = group
		}
	}
	return nil
}

func (p *pass) holdsBack(member int) bool { return !p.view.Members[member].LetsOthersGo }

// awaitedBy returns the Namespace or the definition that a member waits for.
func (p *pass) awaitedBy(member int) (Key, bool) {
	needs := p.want.Members[member].Needs
	if i := slices.IndexFunc(needs, p.holdsBack); i >= 0 {
		return p.want.Members[needs[i]].Key, true
	}
	return Key{}, false
}

func (p *pass) applyStage(stage []int) Step {
	var untried, open []int
	for _, i := range stage {
		progress := &p.view.Members[i]
		if progress.Phase == Settled || slices.ContainsFunc(p.want.Members[i].Needs, p.holdsBack) {
			continue
		}
		if progress.Phase == Open {
			open = append(open, i)
		} else {
			untried = append(untried, i)
		}
	}
	switch {
	case len(open) > 0:
		return p.grant(open)
	case len(untried) > 0:
		return Decide{Members: nextBatch(untried, len(stage)-len(untried), MaxConcurrency), Freshness: FromCache}
	default:
		return nil
	}
}

// grant lets open members be written, once the guards for what those writes would do are met.
func (p *pass) grant(open []int) Step {
	var grants Apply
	var borrowings Changes
	needsListing := false
	// These are the newest readings of a member that would be claimed, and of one that would be recreated.
	claimed, recreated := 0, 0
	for _, i := range open {
		progress := &p.view.Members[i]
		grant, step := p.admit(i)
		if changes, isBorrowed := step.(Changes); isBorrowed {
			borrowings = append(borrowings, changes...)
			continue
		} else if step != nil {
			return step
		}
		grants = append(grants, grant)
		live := *progress.Live
		if getsNoTies := grant.Refusal.State != "" || live.Terminating || progress.Deletion.Paused; getsNoTies {
			continue
		}
		gainsTie := live.Marker.Set != p.want.ID || (grant.Reference != nil && !live.hasReference(grant.Reference.Is))
		needsListing = needsListing || gainsTie || grant.MayRecreate
		if gainsTie && live.Exists {
			claimed = max(claimed, progress.Seq)
		}
		if grant.MayRecreate {
			recreated = max(recreated, progress.Seq)
		}
	}
	var step Step
	if needsListing && p.has(confirmsListing) {
		step = p.confirmInventory()
	}
	if step == nil && claimed+recreated > 0 {
		step = p.requireAlive(max(claimed, recreated))
	}
	if step == nil && recreated > 0 {
		step = p.requireCurrentParent(recreated)
	}
	switch {
	case step != nil:
		return step
	case len(grants) == 0:
		return borrowings
	default:
		return grants
	}
}

// errAnotherSet starts the error of a member that another set has.
var errAnotherSet = errors.New("it is a member of another set")

// admit says whether an open member may be written, and with which ties.
func (p *pass) admit(member int) (Grant, Step) {
	m, progress := &p.want.Members[member], &p.view.Members[member]
	e, live := p.entryOf(member, false), *progress.Live
	refuse := func(v Verdict) (Grant, Step) { return Grant{Member: member, Refusal: v}, nil }

	isAnothers := live.Marker.Set != "" && !p.isMarked(live)
	switch {
	case isAnothers && live.Terminating:
		return refuse(Verdict{State: Waiting, Message: TerminatingMessage(live.Finalizers)})
	case isAnothers && e.Paused:
		return refuse(Verdict{State: Waiting, Message: "it is still a member of another set, because disable-reconciliation is true"})
	case live.Fault != nil && !e.Paused:
		return refuse(Failure(live.Fault))
	case live.Terminating, e.Paused:
		return Grant{Member: member, Ties: p.tiesOf(e, live, nil)}, nil
	}

	formerOwners, mayTake, step := p.takeOver(m, live)
	if step != nil {
		return Grant{}, step
	}
	if isAnothers && !mayTake {
		other := string(live.Marker.Set)
		if parent := inventory.KeyOf(live.Marker.Parent); parent.Name != "" {
			other += ", of " + parent.String()
		}
		return refuse(Failure(fmt.Errorf("%w (%s); use another name, drop it from that set first, or name that set in WithTakeOver", errAnotherSet, other)))
	}

	attempt := p.view.Attempts[e.Key]
	live.Borrowed = live.Borrowed || (attempt.To.Borrowed && attempt.To.UID == live.UID && attempt.Err == nil)
	ties := p.tiesOf(e, live, formerOwners)
	for _, ref := range live.Owners {
		if isController(ref) && p.want.Owner != nil && !p.want.Owner.Is(ref) && !ties.Drops(ref) {
			return refuse(Failure(intent.ErrControlledBy(ref)))
		}
	}

	// We gain the power to delete an object only on evidence that it is ours.
	if isStrangers := live.Exists && live.Marker.Set == "" && progress.NoEvidence != nil; isStrangers && !live.Borrowed {
		switch {
		case p.whyKept(e, live) == "" && p.has(needsEvidence):
			return refuse(Failure(progress.NoEvidence))
		case attempt.Err != nil:
			return refuse(Failure(attempt.Err))
		case p.whyKept(e, live) != "" && p.has(marksBorrowed):
			// Our own write will be evidence, so the object itself has to say that it is only ever to be released.
			live.Borrowed = true
			return Grant{}, Changes{{Target: targetOf(e), Verb: EditMetadata, To: live}}
		}
	}
	if live.Borrowed && progress.NeedsRecreate {
		return refuse(Failure(errors.New("it is not recreated, because it existed before it became a member; " +
			"use another name, or remove its annotation " + kinds.BorrowedKey + " if it is yours to delete")))
	}
	return Grant{Member: member, Ties: ties, MayRecreate: progress.NeedsRecreate}, nil
}

// takeOver says whether a member may be taken from the set of its marker, and whose references then go.
func (p *pass) takeOver(m *Member, live Object) (formerOwners []*intent.Owner, mayTake bool, _ Step) {
	w := p.want
	addParent := func(parent *intent.Owner) {
		if keyOf(parent) != keyOf(w.Parent) {
			formerOwners = append(formerOwners, parent)
		}
	}
	isAnothers := live.Marker.Set != "" && !p.isMarked(live)
	for _, from := range m.TakeOver {
		addParent(from.Parent)
		// WithTakeOver names no field manager, and the object shows which ones have written it.
		hasMarked := func(manager string) bool { return from.IDUnder(manager) == live.Marker.Set }
		if !isAnothers || !slices.ContainsFunc(slices.Concat(w.Managers, live.Managers), hasMarked) {
			continue
		}
		mayTake = true
		if live.hasReference(isController) {
			// The controller may be that set's owner, which only its inventory names.
			stored, step := p.read(from.inventoryIn(from.Namespace, live.Marker.Set), FromServer, 0)
			if step != nil {
				return nil, false, step
			}
			formerOwners = append(formerOwners, ownerIn(stored.Inventory.Header))
		}
	}
	hasOtherController := live.hasReference(func(ref metav1.OwnerReference) bool { return isController(ref) && !live.Marker.Parent.IsNamedBy(ref) })
	if isAnothers && live.OfferedBy == live.Marker.Set && !hasOtherController {
		addParent(&intent.Owner{Identity: live.Marker.Parent})
		mayTake = true
	}
	return formerOwners, mayTake, nil
}

// createInventoryNamespace creates the Namespace that will hold the inventory. It is the one member
// that exists before it is listed. If it is then forgotten, no more is lost than by releasing it.
func (p *pass) createInventoryNamespace() Step {
	i, isMember := p.want.index[Key{Kind: kinds.Namespace.Kind, Name: p.want.Namespace}]
	if p.own.Exists || !isMember {
		return nil
	}
	switch progress := &p.view.Members[i]; {
	case progress.Phase == Untried:
		return Decide{Members: []int{i}, Freshness: FromServer}
	case progress.Phase == Open && !progress.Live.Exists:
		grant, _ := p.admit(i)
		return Apply{grant}
	case progress.Err != nil:
		return halt("the Namespace of the inventory has failed")
	default:
		return nil
	}
}

// probeNewNamespaces reads one member of each kind that is new to the set in another namespace than its
// own. A 403 never means that an object is gone, so the entry of a member in a mistyped namespace would
// stay for good, and hold up the teardown.
func (p *pass) probeNewNamespaces() Step {
	if p.own.Exists && p.own.Digest == p.want.Digest {
		return nil
	}
	isKnown := map[Key]bool{}
	for key := range p.entries {
		isKnown[kindAndNamespace(key)] = true
	}
	p.probes = map[Key]int{}
	var unread []Entry
	for i := range p.want.Members {
		m := &p.want.Members[i]
		// The right to read in a Namespace of the set may come only with its members.
		_, isInMember := p.want.index[Key{Kind: kinds.Namespace.Kind, Name: m.Namespace}]
		isElsewhere := m.Namespace != "" && m.Namespace != p.want.Namespace && !isInMember
		if key := kindAndNamespace(m.Key); isElsewhere && !m.Unscoped && !isKnown[key] {
			isKnown[key], p.probes[key] = true, i
			if p.view.Members[i].Phase == Untried {
				unread = append(unread, m.Entry)
			}
		}
	}
	return p.readAll(unread, FromCache)
}

func kindAndNamespace(key Key) Key {
	key.Name = ""
	return key
}

// isOutOfReach reports whether a member stays unlisted, because its probe was forbidden. A member whose
// own read then passes is listed before it is written.
func (p *pass) isOutOfReach(member int) bool {
	i, isProbed := p.probes[kindAndNamespace(p.want.Members[member].Key)]
	if !isProbed || p.view.Members[member].IsDecided {
		return false
	}
	return p.view.Objects[p.want.Members[i].Key].Source == Forbidden || p.view.Members[i].Source == Forbidden
}

// TerminatingMessage names the finalizers that hold an object. Removing them is their owners' job.
func TerminatingMessage(finalizers []string) string {
	if len(finalizers) == 0 {
		return "it is terminating"
	}
	return "it is terminating, and waits for the finalizer " + printable.List(finalizers)
}
