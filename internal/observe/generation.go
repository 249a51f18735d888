package observe

import (
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// seenSpec is a hash of an object's spec, and the first generation at which we saw it.
type seenSpec struct {
	hash  uint64
	since int64
}

var outsideSpec = [][]string{{"apiVersion"}, {"kind"}, {"metadata"}, {"status"}}

// specKey has the source, because the cache and the server may show one spec differently.
func specKey(object uint64, from source) uint64 { return jsonval.Mix(object, uint64(from)) }

// NoteSpec records the live object's spec, and returns the first generation that is known to have it.
// It is for a kind without /status, where a write of the status raises the generation too.
func (s Subject) NoteSpec(live *Snapshot) (since int64) {
	hash := jsonval.Mix(jsonval.HashString(string(live.UID())), jsonval.HashStored(intent.Content(live.stored), outsideSpec))
	s.observer.specs.Update(specKey(s.key, live.source), s.observer.now(), func(seen seenSpec) seenSpec {
		if seen.hash != hash {
			seen = seenSpec{hash: hash, since: live.Metadata().GetGeneration()}
		}
		since = seen.since
		return seen
	})
	return since
}
