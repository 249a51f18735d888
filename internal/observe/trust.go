package observe

import (
	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
)

// This file has every rule for when a cached reading is enough, after FromCache has passed it.
//
// A write carries the cached object's resourceVersion, so the server catches a stale one. It cannot
// catch one that is current but incomplete, and it is not asked when we find nothing to write. Each
// rule is therefore false wherever a field that the cache hides, or a write that it has not shown
// yet, could change the outcome. All are true for a reading from the server.

// isComplete reports whether a cached object is proven to have all that the server's has, outside
// its status and managedFields. The proof is an earlier answer of the server with the same content.
func (s Subject) isComplete(live *Snapshot) bool {
	if live.isComplete {
		return true
	}
	known := s.history()
	// A later revision may have gained a field that the cache hides. That would have moved its
	// generation, or given the field an owner. Admission does neither, but it adds its fields again.
	gainedNothing := known.latest == live.Revision() || known.hasGenerationOf(live) || known.hasOwnersOf(live)
	live.isComplete = gainedNothing && known.whole.content == live.contentHash()
	return live.isComplete
}

// isKnownToHideFields is true once the cache has shown this revision, or another object of the
// kind, otherwise than the server did. What it hides may be a default, which has no owner.
func (s Subject) isKnownToHideFields(live *Snapshot) bool {
	if s.hidesUnknownFields(live) {
		// A custom kind's Go type also differs from the stored object in the zeros that it adds.
		return false
	}
	known := s.history()
	return s.form.hasDiffered.Load() || (known.latest == live.Revision() && known.whole.content != live.contentHash())
}

// hidesUnknownFields is true where the cache's Go type may well lack fields of the stored object.
func (s Subject) hidesUnknownFields(live *Snapshot) bool {
	return live.source == typedCache && !s.isBuiltIn()
}

// TrustsAbsence reports whether an object that the cache lacks may be taken as gone, where no create
// would find out. The cache may be filtered, so the server must have said so once.
func (s Subject) TrustsAbsence(live *Snapshot) bool {
	known := s.history()
	return !live.Cached() || (known.progress == caughtUp && known.latest == absent)
}

// TrustsContent reports whether the live object can be compared with a desired one at all.
func (s Subject) TrustsContent(live *Snapshot) bool {
	if !live.Cached() || !live.Exists() {
		return true
	}
	return !live.MetadataOnly() && live.Object() != nil
}

// TrustsForExpressions reports whether an expression sees in the live object what it would on the
// server. replace-when often looks for the very field that the Go type no longer has.
func (s Subject) TrustsForExpressions(live *Snapshot) bool {
	switch {
	case !live.Cached() || !live.Exists() || live.suitsExpressions:
		return true
	case !s.TrustsContent(live):
		return false
	}
	statusIsDropped := s.history().whole.hasStatus && !hasStatus(live)
	live.suitsExpressions = (s.isComplete(live) && !statusIsDropped) ||
		(!s.isKnownToHideFields(live) && live.HasManagedFields() && !engine.LacksManaged(live.Object()))
	return live.suitsExpressions
}

// TrustsForReadiness reports whether a readiness rule sees in the live object what it would on the
// server. A built-in kind's Go type has all that the kind's own rule reads, unless the cache drops
// the whole status.
func (s Subject) TrustsForReadiness(live *Snapshot, hasExpressions bool) bool {
	if live.Cached() && !hasExpressions && s.isBuiltIn() && s.TrustsContent(live) && hasStatus(live) {
		return true
	}
	return s.TrustsForExpressions(live)
}

// TrustsForReading reports whether a value may be derived from the live object. No write of that object
// follows, so no resourceVersion would catch a reading from before our own writes.
func (s Subject) TrustsForReading(live *Snapshot, needsContent bool) bool {
	if !live.Cached() {
		return true
	}
	return live.Exists() && !s.history().mayBeAhead() && (!needsContent || s.TrustsForExpressions(live))
}

// Planned is a plan, and what it was made from.
type Planned struct {
	Intent   *intent.Intent
	Strategy annotations.Strategy
	Live     *Snapshot
	Plan     *engine.Plan
	// StatusIsApart is true if a write to the object itself is known to leave its status alone.
	StatusIsApart bool
}

// TrustsVerdict reports whether the plan's verdict holds for the server's object too.
func (s Subject) TrustsVerdict(p Planned) bool {
	if !p.Live.Cached() {
		return true
	}
	same := p.Plan.Verdict == engine.Same
	known, _ := s.match(p.Intent)
	matchedBefore := known.intent == p.Intent.Digest && known.uid == uidOf(p.Live)
	switch {
	case same && p.Intent.Purpose == intent.ReleaseFields:
		// The cache may be older than another process's ApplyFields, and nothing repeats a clean-up. Once
		// the server has confirmed it, Recall spares the read.
		return false
	case same && !matchedBefore && s.history().mayBeAhead():
		// The cache may show the object as it was before we wrote something else.
		return false
	case !p.Plan.HasManagedFields:
		// Without managedFields, only a record that already matches settles anything.
		// A status has no record, and there all of the live one is compared instead.
		showsWhatWeApplied := p.Plan.HasRecord || p.Intent.Purpose == intent.ApplyStatus
		needsOwners := len(p.Intent.Adopt) > 0 || len(p.Plan.Yielded) > 0 || known.awaitsOthers
		return same && showsWhatWeApplied && !needsOwners
	case s.hidesUnknownFields(p.Live):
		showsWhatIsNotThere := same && p.Plan.ShowsUnownedValue()
		return (!showsWhatIsNotThere && !p.Plan.LacksManaged()) || s.hidesNothing(p)
	default:
		// A hidden field is no drift, unless a replace would remove it.
		return p.Strategy != annotations.Replace || !p.Plan.LacksManaged() || s.hidesNothing(p)
	}
}

// TrustsRequest reports whether the plan's request would lose nothing that the cache hides.
func (s Subject) TrustsRequest(p Planned) bool {
	if !p.Live.Cached() {
		return true
	}
	request := p.Plan.Request
	// A field that admission added has no manager, so nothing else shows that the Go type lost it.
	rebuildsFromGoType := p.Live.source == typedCache && request.Rebuilds
	patchesWhatIsNotThere := s.hidesUnknownFields(p.Live) && request.Method == engine.Patch && p.Plan.ShowsUnownedValue()
	inDoubt := rebuildsFromGoType || patchesWhatIsNotThere || p.Plan.LacksDropped() || p.Plan.LacksManaged()
	return !inDoubt || s.hidesNothing(p)
}

// hidesNothing reports whether the cached object is proven to have all that the plan could touch.
func (s Subject) hidesNothing(p Planned) bool {
	known := s.history()
	hasNoStatus := known.latest == p.Live.Revision() && !known.whole.hasStatus
	leavesStatus := p.StatusIsApart || hasNoStatus
	return p.Intent.Purpose != intent.ApplyStatus && leavesStatus && s.isComplete(p.Live)
}

// TrustsDryRun reports whether a dry run that alters the object really does. If the difference is
// only in a field that the Go type lacks, it may have been there before.
func (s Subject) TrustsDryRun(live *Snapshot, altersAsRead bool) bool {
	return altersAsRead || live.source != typedCache
}

// TrustsRelease reports whether a plan that releases nothing is right. A release itself is rare, and
// is always planned on the server's object.
func (s Subject) TrustsRelease(live *Snapshot, plan *engine.Plan) bool {
	return !live.Cached() || (plan.Verdict == engine.Same && plan.HasManagedFields)
}
