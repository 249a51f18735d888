package reconcile

import (
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/memory"
)

func (a *attempt) hashInput() uint64 {
	desired, h := a.desired, jsonval.HashString(string(a.result.Strategy))
	for _, path := range a.ignored {
		h = jsonval.Mix(h, jsonval.HashString(path.String()))
		// An ignored value, such as a token that is drawn anew for each call, is no input. Inside
		// a list it can be, as an item's key.
		if keys, plain := path.Fields(); plain && jsonval.Get(desired, keys...) != nil {
			desired = jsonval.With(desired, nil, keys...)
		}
	}
	if a.fingerprint != 0 {
		h = jsonval.Mix(h, a.fingerprint)
	} else {
		h = jsonval.Mix(h, jsonval.Hash(desired))
	}
	for _, manager := range a.adopt {
		h = jsonval.Mix(h, jsonval.HashString(manager))
	}
	return h
}

// remembered reports whether the live object is one that this input is known to leave as it is.
func (a *attempt) remembered() bool {
	known, ok := a.memory.Get(a.key)
	if !ok || known.Input != a.input || a.live.uid() == "" || !a.matches(known.State) {
		return false
	}
	switch version := memory.Version(a.live.object); {
	case a.live.cached && known.Superseded == memory.Absent:
		// The cache has caught up with our create, so from now on "not found" means deleted.
		known.Superseded = 0
		a.remember(known)
	case !a.live.cached && known.Version != version:
		known.Version, known.Confirmed = version, true
		a.remember(known)
	}
	return true
}

func (a *attempt) matches(known memory.State) bool {
	bare := a.live.cached && len(fields.Raw(a.live.object)) == 0
	if known.Version == memory.Version(a.live.object) {
		if bare && known.Owners != 0 && !a.cached[a.gvk].strips.Load() {
			a.cached[a.gvk].strips.Store(true)
		}
		return true
	}
	now := a.liveState()
	return now.Content == known.Content && (now.Owners == known.Owners || bare && a.cached[a.gvk].strips.Load())
}

func (a *attempt) liveState() memory.State {
	if a.live.cached {
		return memory.StateOf(a.live.object)
	}
	return memory.StateOf(a.view(a.live.object))
}

// cacheMayLag reports whether we wrote something else that the cached object may not show yet.
func (a *attempt) cacheMayLag() bool {
	known, ok := a.memory.Get(a.key)
	sameInput := known.Input == a.input && known.UID == memory.UID(a.live.object)
	caughtUp := known.Confirmed && known.Version == memory.Version(a.live.object)
	return ok && !sameInput && !caughtUp
}

// rememberFound notes that the live object matches the input.
func (a *attempt) rememberFound() {
	if a.live.uid() == "" {
		return
	}
	known, _ := a.memory.Get(a.key)
	found := memory.Entry{Input: a.input, State: a.liveState(), Superseded: known.Superseded, Confirmed: !a.live.cached}
	if found.Superseded == found.Version || a.live.cached && found.Superseded == memory.Absent {
		found.Superseded = 0
	}
	a.remember(found)
}

// rememberSending comes before every write, whose reply may be lost though the server carries it out.
func (a *attempt) rememberSending() {
	a.remember(memory.Entry{Superseded: memory.Version(a.live.object)})
}

// rememberWritten notes that a write's reply, as the cache will show it, matches the input.
func (a *attempt) rememberWritten(viewed map[string]any) {
	written := memory.Entry{Input: a.input, State: memory.StateOf(viewed), Confirmed: true}
	if before := memory.Version(a.live.object); before != written.Version {
		written.Superseded = before
	}
	if (live{object: viewed}).uid() != "" {
		a.remember(written)
	}
}

func (c *call) remember(e memory.Entry) {
	if !c.plan {
		c.memory.Put(c.key, e)
	}
}
