package observe

import (
	"time"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// match says that a live object was found, or made, as an intent wants it. It is what lets a later
// call with the same intent do nothing.
type match struct {
	intent, decision uint64
	revision         Revision
	// onServer and inCache are hashes of the object's part that the intent is about, in the two
	// forms in which it can be read. Either is 0 until it has been seen in that form.
	onServer, inCache uint64
	owners            uint64
	// decided is set if expressions were evaluated on the revision.
	decided *Decided
	writes  recentWrites
	uid     uint32
	// rawOwners is a quicker hash of the same managedFields, once a typed cache has shown them.
	rawOwners uint32
	// awaitsOthers is true if a change of managedFields alone can make a prune due.
	awaitsOthers bool
}

// Decided is what the directives of an intent came to.
type Decided struct {
	Strategy          annotations.Strategy
	Reason            string
	ReconcileInterval time.Duration
	DeletionStrategy  annotations.DeletionStrategy
	Warnings          []string

	expressions uint64
	// onCachedCopy holds only for as long as the cache is not known to hide fields.
	onCachedCopy bool
}

func matchKey(object uint64, purpose intent.Purpose, manager string) uint64 {
	return jsonval.Mix(object+uint64(purpose.Writer()), jsonval.HashString(manager)) //nolint:gosec // A hash.
}

func (s Subject) matchKey(in *intent.Intent) uint64 { return matchKey(s.key, in.Purpose, in.Manager) }

func (s Subject) match(in *intent.Intent) (match, bool) {
	return s.observer.matches.Get(s.matchKey(in), s.observer.now())
}

// Knows reports whether an intent's object was last found to match that very intent.
func (o *Observer) Knows(in *intent.Intent) bool {
	known, ok := o.matches.Get(matchKey(in.Hash(), in.Purpose, in.Manager), o.now())
	return ok && known.intent == in.Digest
}

// IntentChanged reports whether the object is remembered to have matched another intent or decision.
// If it is not, a difference from the live object may be the work of admission.
func (s Subject) IntentChanged(in *intent.Intent, d *intent.Decision) bool {
	known, ok := s.match(in)
	return ok && (known.intent != in.Digest || known.decision != d.Digest)
}

// RecallDecided returns what the intent's expressions came to on this very revision, if the object
// then matched. They need not be evaluated again, so it does not matter what the cache hides.
func (s Subject) RecallDecided(in *intent.Intent, live *Snapshot) *Decided {
	if in.ExpressionDigest == 0 {
		return nil
	}
	known, _ := s.match(in)
	sameCase := known.intent == in.Digest && known.revision == live.Revision()
	if !sameCase || known.decided == nil || known.decided.expressions != in.ExpressionDigest {
		return nil
	}
	if known.decided.onCachedCopy && (s.form == nil || s.form.hasDiffered.Load()) {
		return nil
	}
	return known.decided
}

// Recall reports whether the live object is one that the intent is known to leave as it is.
func (s Subject) Recall(in *intent.Intent, d *intent.Decision, live *Snapshot) bool {
	known, ok := s.match(in)
	if !ok || known.intent != in.Digest || known.decision != d.Digest || live.UID() == "" {
		return false
	}
	if known.revision == live.Revision() {
		if s.learnCachedForm(in, known, live); in.ExpressionDigest == 0 {
			return true
		}
	} else if live.MetadataOnly() || !s.sameButForStatus(in, known, live) {
		return false
	}
	// The next call can go by the revision alone.
	s.observer.matches.Amend(s.matchKey(in), func(m match) match {
		if m.revision == known.revision && m.intent == known.intent {
			m.revision, m.decided, m.rawOwners = live.Revision(), decidedOn(live, in, d), live.rawOwnersHash()
		}
		return m
	})
	return true
}

// sameButForStatus reports whether a later revision differs only in what is not the intent's concern.
func (s Subject) sameButForStatus(in *intent.Intent, known match, live *Snapshot) bool {
	part := live.partHash(in.Purpose)
	if part != known.onServer && part != known.inCache {
		return false
	}
	// What the cache does not show may have changed. That would move the generation or the owners.
	mayHideChange := known.onServer != 0 && part != known.onServer
	ownersAreHidden := live.Cached() && !live.HasManagedFields() && s.form.stripsManagedFields.Load()
	switch {
	case in.Purpose == intent.ApplyStatus:
		return !known.awaitsOthers && !mayHideChange
	case ownersAreHidden:
		return !known.awaitsOthers && (!mayHideChange || s.history().hasGenerationOf(live))
	}
	if known.rawOwners != 0 && known.rawOwners == live.rawOwnersHash() {
		return true
	}
	return live.ownersHash() == known.owners
}

// learnCachedForm notes how the cache shows a revision that is known to match.
func (s Subject) learnCachedForm(in *intent.Intent, known match, live *Snapshot) {
	if !live.Cached() || live.MetadataOnly() {
		return
	}
	if known.owners != 0 && !s.form.stripsManagedFields.Load() && !live.HasManagedFields() {
		s.form.stripsManagedFields.Store(true)
	}
	if known.inCache != 0 {
		return
	}
	inCache, rawOwners := known.onServer, live.rawOwnersHash()
	if in.Purpose == intent.ApplyStatus {
		inCache = live.partHash(in.Purpose)
	} else if !s.form.usuallyShowsAll() {
		inCache = live.contentHash()
		s.form.noteComparison(inCache == known.onServer)
	}
	s.observer.matches.Amend(s.matchKey(in), func(m match) match {
		if m.revision == known.revision {
			m.inCache, m.rawOwners = inCache, rawOwners
		}
		return m
	})
}

// Finding is an object that is as an intent wants it.
type Finding struct {
	Intent   *intent.Intent
	Decision *intent.Decision
	Live     *Snapshot
	// Written is true if Live is the reply to our write, on which the expressions were not evaluated.
	Written      bool
	AwaitsOthers bool
}

// Remember keeps a Finding. An object without a uid is a fake client's, whose resourceVersions prove nothing.
func (s Subject) Remember(f Finding) {
	in, live := f.Intent, f.Live
	if live.UID() == "" {
		return
	}
	found := match{
		intent: in.Digest, decision: f.Decision.Digest, revision: live.Revision(), uid: uidOf(live),
		owners: live.ownersHash(), awaitsOthers: f.AwaitsOthers,
	}
	if !f.Written {
		found.decided = decidedOn(live, in, f.Decision)
	}
	if live.Cached() {
		found.inCache, found.rawOwners = live.partHash(in.Purpose), live.rawOwnersHash()
	} else {
		found.onServer = live.partHash(in.Purpose)
	}
	// The cache may skip this revision. A built-in kind's Go type is then likely to show the next one
	// as the server does, but a custom kind's often is not.
	if !live.Cached() && s.form != nil && s.form.source == typedCache && !s.isBuiltIn() {
		found.inCache = s.form.view(live).partHash(in.Purpose)
	}
	s.observer.matches.Update(s.matchKey(in), s.observer.now(), func(before match) match {
		found.writes = before.writes
		return found
	})
}

func decidedOn(live *Snapshot, in *intent.Intent, d *intent.Decision) *Decided {
	if in.ExpressionDigest == 0 {
		return nil
	}
	return &Decided{
		Strategy: d.Strategy, Reason: d.Reason, ReconcileInterval: d.Directives.ReconcileInterval,
		DeletionStrategy: d.Directives.DeletionStrategy, Warnings: d.Directives.Warnings,
		expressions: in.ExpressionDigest, onCachedCopy: live.Cached(),
	}
}
