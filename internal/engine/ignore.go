package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// leaveIgnored returns the fields to pin, because they are ignored or are set only if absent. It also
// returns the desired object, with the ignored parts of atomic values copied in from the live one.
func (m *objectMerge) leaveIgnored() (desired *shape.Node, pins []fieldpath.Path) {
	desired = m.desired
	pins, atomics := m.pickIgnored(desired)
	if len(atomics) == 0 {
		return desired, pins
	}
	// copyIgnoredParts edits the desired object in place, so the places are found again in a copy.
	desired = desired.With(jsonval.Copy(fieldsOf(desired)))
	pins, atomics = m.pickIgnored(desired)
	for _, value := range atomics {
		if pin := m.copyIgnoredParts(value); pin {
			pins = append(pins, value.at.path)
		}
	}
	// A node remembers its children, so the edited value needs a new one.
	return desired.With(desired.Value), pins
}

// pickIgnored finds the ignored fields. Those inside an atomic value are grouped by that value.
func (m *objectMerge) pickIgnored(desired *shape.Node) (pins []fieldpath.Path, atomics []*partlyIgnored) {
	byValue := map[*shape.Node]*partlyIgnored{}
	leave := func(paths []objpath.Path, onlyIfPresent bool) {
		for _, path := range paths {
			for _, p := range pick(path, desired, m.live) {
				if onlyIfPresent && !isPresent(p.have) {
					continue
				}
				if !p.isInsideAtomic() {
					pins = append(pins, p.path)
					continue
				}
				value := either(p.want, p.have)
				if byValue[value] == nil {
					byValue[value] = &partlyIgnored{at: p}
					atomics = append(atomics, byValue[value])
				}
				byValue[value].parts = append(byValue[value].parts, atomicPart{steps: p.rest, onlyIfPresent: onlyIfPresent})
			}
		}
	}
	leave(m.in.Ignore, false)
	leave(kinds.InjectedItems(m.in.Kind, m.in.Live), false)
	leave(m.in.SetIfAbsent, true)
	return pins, atomics
}

// isPresent is false for an absent value, and for an empty one that the server shows in its place, as
// in `resources: {}`.
func isPresent(n *shape.Node) bool {
	if n == nil {
		return false
	}
	meansUnset := n.Declared && jsonval.IsZero(n.Value) && n.Type.Unset(n.Value)
	return !meansUnset
}
