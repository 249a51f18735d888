package observe

import (
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// progress says how far the cache has followed the last revision that we saw on the server.
// A resourceVersion is opaque, so only equality can tell.
// See ObjectMeta.ResourceVersion in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/apis/meta/v1/types.go
type progress uint8

const (
	// nothingKnown is an object that we have neither read from the server nor written.
	nothingKnown progress = iota
	// outcomeUnknown follows a delete, or a write without a reply.
	outcomeUnknown
	// objectNotCached means that the cache has not shown this uid yet, or this absence.
	objectNotCached
	// revisionNotCached means that the cache has shown the object, but not this revision. It may be
	// behind, or it may have skipped the revision.
	revisionNotCached
	// caughtUp means that the cache has shown this revision. Whatever it shows later is newer.
	caughtUp
)

// maxReplaced bounds the memory of one object's earlier revisions.
const maxReplaced = 32

// history is what we have seen of one object on the server.
type history struct {
	// replaced are the revisions that our writes replaced, oldest first, as short hashes. A
	// collision costs a read. The slice is shared between copies, and never changed in place.
	replaced []uint32
	// latest is the last revision that the server showed us, and uid is a hash of its uid.
	latest Revision
	whole  wholeObject
	uid    uint32
	// ownRun counts the last of the replaced revisions that lead to latest by our writes alone, none of
	// which was of the status.
	ownRun   uint8
	progress progress
}

// wholeObject describes the latest revision as the server has it. A cached copy that agrees with it
// hides nothing.
type wholeObject struct {
	content    uint64
	generation uint32
	owners     uint32
	hasStatus  bool
}

func wholeObjectOf(s *Snapshot) wholeObject {
	if !s.Exists() {
		return wholeObject{}
	}
	return wholeObject{content: s.contentHash(), generation: generationOf(s), owners: ownersOf(s), hasStatus: hasStatus(s)}
}

func generationOf(s *Snapshot) uint32 { return uint32(s.Metadata().GetGeneration()) } //nolint:gosec // Only compared.

// hasGenerationOf reports whether a reading has the spec that the server last showed us.
func (h history) hasGenerationOf(s *Snapshot) bool {
	return h.whole.generation != 0 && h.whole.generation == generationOf(s)
}

func ownersOf(s *Snapshot) uint32 { return uint32(s.ownersHash()) } //nolint:gosec // A hash.

func (h history) hasOwnersOf(s *Snapshot) bool {
	return h.whole.owners != 0 && h.whole.owners == ownersOf(s)
}

func hasStatus(s *Snapshot) bool { return len(jsonval.Map(s.Object(), "status")) > 0 }

func (r Revision) short() uint32 { return uint32(r) } //nolint:gosec // A hash.

func uidOf(s *Snapshot) uint32 { return uint32(jsonval.HashString(string(s.UID()))) } //nolint:gosec // A hash.

// isAheadOf reports whether a cached reading is known, or must be feared, to be out of date.
func (h history) isAheadOf(cached *Snapshot) bool {
	switch {
	case h.progress == nothingKnown:
		return false
	case h.progress == outcomeUnknown:
		return true
	case h.progress == objectNotCached && uidOf(cached) != h.uid:
		return true
	default:
		return slices.Contains(h.replaced, cached.Revision().short())
	}
}

// mayBeAhead is true while the cache may show a revision from before the latest.
func (h history) mayBeAhead() bool { return h.progress != nothingKnown && h.progress != caughtUp }

func (h history) afterCacheShows(cached *Snapshot) history {
	switch {
	case h.progress == nothingKnown, h.progress == outcomeUnknown:
	case cached.Revision() == h.latest:
		h.progress = caughtUp
	case h.progress == objectNotCached && uidOf(cached) == h.uid:
		h.progress = revisionNotCached
	}
	return h
}

func (h history) afterRead(onServer *Snapshot) history {
	revision := onServer.Revision()
	if slices.Contains(h.replaced, revision.short()) {
		// The write without a reply did not happen.
		h.replaced = slices.DeleteFunc(slices.Clone(h.replaced), func(r uint32) bool { return r == revision.short() })
	}
	if revision != h.latest {
		h.ownRun = 0
	}
	return h.advancedTo(onServer)
}

func (h history) afterWrite(before, reply *Snapshot) history {
	if before.Revision() != h.latest {
		h.ownRun = 0
	}
	if before.Exists() && before.Revision() != reply.Revision() {
		h = h.withReplaced(before)
		h.ownRun = min(h.ownRun+1, maxReplaced)
	}
	return h.advancedTo(reply)
}

func (h history) afterStatusWrite(before, reply *Snapshot) history {
	h = h.afterWrite(before, reply)
	if before.Revision() != reply.Revision() {
		h.ownRun = 0
	}
	return h
}

func (h history) afterUnknownOutcome(before *Snapshot) history {
	if before.Exists() {
		// A revision that is not our latest breaks the run. The latest is taken off again if a read
		// finds it still there.
		if before.Revision() != h.latest || h.progress == outcomeUnknown {
			h.ownRun = 0
		}
		h = h.withReplaced(before)
	}
	h.progress = outcomeUnknown
	return h
}

func (h history) withReplaced(before *Snapshot) history {
	kept := h.replaced[max(0, len(h.replaced)+1-maxReplaced):]
	h.replaced = slices.Concat(kept, []uint32{before.Revision().short()})
	return h
}

func (h history) advancedTo(onServer *Snapshot) history {
	cacheHasShownObject := h.progress >= revisionNotCached && h.uid == uidOf(onServer)
	switch {
	case !cacheHasShownObject:
		h.progress = objectNotCached
	case onServer.Revision() != h.latest:
		h.progress = revisionNotCached
	}
	h.latest, h.uid = onServer.Revision(), uidOf(onServer)
	return h
}

func (h history) onlyOurWritesBetween(earlier, live Revision) bool {
	// A write that failed has listed the latest as replaced. If that is still live, the write did not happen.
	replaced := slices.DeleteFunc(slices.Clone(h.replaced), func(r uint32) bool { return r == h.latest.short() })
	run := replaced[max(0, len(replaced)-int(h.ownRun)):]
	return live == h.latest && slices.Contains(run, earlier.short())
}
