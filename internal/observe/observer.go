// Package observe reads live objects from the caller's cache, remembers what the server has said of
// them, and is the one place that says whether a cached reading is enough. It makes no request.
package observe

import (
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/internal/shape"
)

// Observer is safe for concurrent use.
type Observer struct {
	cache Cache
	kinds cachedKinds
	now   func() memory.Moment

	// histories has one entry for each object, and matches one for each object, manager and purpose.
	histories memory.Table[history]
	matches   memory.Table[match]
	// specs has entries only for objects whose status we write without /status.
	specs memory.Table[seenSpec]
}

// New returns an Observer, or the error in the options that describe the cache.
func New(cache Cache, scheme *runtime.Scheme) (*Observer, error) {
	o := &Observer{cache: cache, now: memory.Now}
	o.kinds.scheme = scheme
	return o, o.kinds.index(cache)
}

// Remembers reports whether the server has lately been asked about an object, given as [intent.Identity.Hash].
func (o *Observer) Remembers(object uint64) bool {
	_, found := o.histories.Get(object, o.now())
	return found
}

// Forget frees what is known of an object, as its expiry would. Of its matches, those of one manager go.
func (o *Observer) Forget(object uint64, manager string) {
	o.histories.Delete(object)
	o.matches.Delete(matchKey(object, intent.Apply, manager))
	o.matches.Delete(matchKey(object, intent.ApplyStatus, manager))
	o.matches.Delete(matchKey(object, intent.ApplyFields, manager+fields.PartialSuffix))
	for from := server; from <= metadataCache; from++ {
		o.specs.Delete(specKey(object, from))
	}
}

// Subject is an Observer's view of one object, for the length of one call.
type Subject struct {
	observer *Observer
	id       intent.Identity
	key      uint64
	// form is nil if the cache does not hold the kind.
	form *cachedKind
}

// Of returns the view of one object.
func (o *Observer) Of(id intent.Identity) Subject {
	return Subject{observer: o, id: id, key: id.Hash(), form: o.kinds.find(id.Kind)}
}

// OfIntent is Of for an intent's object.
func (o *Observer) OfIntent(in *intent.Intent) Subject {
	return Subject{observer: o, id: in.Identity, key: in.Hash(), form: o.kinds.find(in.Kind)}
}

// FromCache reads the object from the cache. It returns nil if the cache does not hold the kind,
// fails, or is known to be behind what we have seen of the server.
func (s Subject) FromCache(ctx context.Context) *Snapshot {
	if s.form == nil {
		return nil
	}
	cached := s.form.read(ctx, s.observer.cache, s.id)
	if cached == nil {
		return nil
	}
	known := s.history()
	if known.isAheadOf(cached) {
		return nil
	}
	if known.afterCacheShows(cached).progress != known.progress {
		s.observer.histories.Amend(s.key, func(h history) history { return h.afterCacheShows(cached) })
	}
	return cached
}

// NoteRead records what the server has answered to a read.
func (s Subject) NoteRead(onServer *Snapshot) {
	if s.form != nil {
		s.updateHistory(onServer, func(h history) history { return h.afterRead(onServer) })
	}
}

// NoteWrite records a write that the server has stored, and its reply.
func (s Subject) NoteWrite(before, reply *Snapshot) {
	if before.source == typedCache && before.Exists() {
		// The proof is about to be replaced, and AsRead needs it for the reply.
		s.isComplete(before)
	}
	s.updateHistory(reply, func(h history) history { return h.afterWrite(before, reply) })
}

// NoteStatusWrite is NoteWrite for a write of the status. No copy from before it is current.
func (s Subject) NoteStatusWrite(before, reply *Snapshot) {
	s.updateHistory(reply, func(h history) history { return h.afterStatusWrite(before, reply) })
}

// NoteUnknownOutcome records a delete, or a write that failed. The server may have carried that out
// all the same, so the cache counts for nothing until the server has been read.
func (s Subject) NoteUnknownOutcome(before *Snapshot) {
	s.observer.histories.Update(s.key, s.observer.now(), func(h history) history { return h.afterUnknownOutcome(before) })
}

func (s Subject) updateHistory(onServer *Snapshot, change func(history) history) {
	var whole wholeObject
	if s.form != nil && s.form.source != metadataCache {
		whole = wholeObjectOf(onServer)
	}
	s.observer.histories.Update(s.key, s.observer.now(), func(h history) history {
		h = change(h)
		h.whole = whole
		return h
	})
}

func (s Subject) history() history {
	known, _ := s.observer.histories.Get(s.key, s.observer.now())
	return known
}

// IsCurrent reports whether an object that was read at a resourceVersion is as good as live: either
// it is the same revision, or only this Observer's own writes lie between the two, and none of them
// was of the status. A copy that lacks such a write would overwrite or prune what it stored.
func (s Subject) IsCurrent(resourceVersion string, live *Snapshot) bool {
	if resourceVersion == live.Metadata().GetResourceVersion() {
		return true
	}
	return s.history().onlyOurWritesBetween(revisionOf(live.UID(), resourceVersion), live.Revision())
}

// LagsBehind reports whether a cached reading is older than an object that was read at a resourceVersion.
// etcd counts those upwards. With a server that does not, a wrong answer costs a read, or trusts the cache as usual.
func LagsBehind(resourceVersion string, live *Snapshot) bool {
	if !live.Cached() {
		return false
	}
	read, readErr := strconv.ParseUint(resourceVersion, 10, 64)
	cached, cachedErr := strconv.ParseUint(live.Metadata().GetResourceVersion(), 10, 64)
	return readErr == nil && cachedErr == nil && cached < read
}

// AsRead returns a server's object in the form in which the live one was read, so that the two can
// be compared.
func (s Subject) AsRead(live *Snapshot, obj map[string]any) map[string]any {
	if live.source != typedCache || s.isComplete(live) {
		return obj
	}
	return s.form.viewWithOwners(obj)
}

func (s Subject) isBuiltIn() bool { return shape.BuiltIn(s.id.Kind) != nil }
