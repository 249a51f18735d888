package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file finds the fields that a merge must not treat as it treats others. A pinned field keeps its
// live value. A kept field is the cluster's own, and goes only if we applied it.

func (m *objectMerge) keepRules() []kinds.Keep {
	if m.in.Part == StatusOnly {
		return nil
	}
	return kinds.Keeps(m.in.Kind, m.in.Replicas, m.in.Desired, m.in.Live)
}

// findKept returns the cluster's own live fields, and those of them that are pinned outright.
func (m *objectMerge) findKept(rules []kinds.Keep, entries []fields.Entry) (kept *fieldpath.Set, pins []fieldpath.Path) {
	var paths []fieldpath.Path
	for _, rule := range rules {
		for _, path := range rule.Paths {
			for _, p := range pick(path, m.desired, m.live) {
				if !keeps(rule, p, entries) {
					continue
				}
				paths = append(paths, p.path)
				if rule.Always && p.want == nil {
					pins = append(pins, p.path)
				}
			}
		}
	}
	// Another manager needs its record to prune.
	for key := range jsonval.Map(fieldsOf(m.live), "metadata", "annotations") {
		if fields.IsRecordKey(key) {
			paths = append(paths, annotationPath(key))
		}
	}
	return fields.FromPaths(paths), pins
}

func keeps(rule kinds.Keep, p place, entries []fields.Entry) bool {
	switch {
	case p.have == nil, p.isInsideAtomic():
		return false
	case rule.Keys != nil:
		return rule.Keys(p.have.ID)
	case rule.OwnedBy != "":
		return slices.ContainsFunc(entries, func(e fields.Entry) bool { return e.Manager == rule.OwnedBy && e.Set.Has(p.path) })
	default:
		return true
	}
}

// findPlaceholders returns the desired values that only hold a place for the cluster's, such as
// `caBundle: ""`.
func (m *objectMerge) findPlaceholders(rules []kinds.Keep) (found []place) {
	for _, rule := range rules {
		if rule.IsPlaceholder == nil {
			continue
		}
		for _, path := range rule.Paths {
			for _, p := range pick(path, m.desired, m.desired) {
				if !p.isInsideAtomic() && rule.IsPlaceholder(p.want.Value) {
					found = append(found, p)
				}
			}
		}
	}
	return found
}

// placeholderPins returns the placeholders that we once applied as values, such as `caBundle: Cg==`.
// The manifest has not dropped them, so the live field is left as it is: still the placeholder, or
// filled in by another manager.
func (m *objectMerge) placeholderPins(placeholders []place) (pins []fieldpath.Path) {
	for _, p := range placeholders {
		isFilledIn := fields.At(m.owners.others, p.path).Any()
		isStillThere := jsonval.Equal(valueOf(m.live.At(p.path)), p.want.Value)
		if m.owners.before.Has(p.path) && (isFilledIn || isStillThere) {
			pins = append(pins, p.path)
		}
	}
	return pins
}

// leaveIgnored returns the paths that the caller, or the platform, wants left at their live value.
// An atomic value is owned whole, so a part of one cannot be pinned. That part is copied from the
// live object into the desired one instead, which is returned too.
func (m *objectMerge) leaveIgnored() (desired *shape.Node, pins []fieldpath.Path) {
	desired = m.desired
	pins, grafts := m.pickIgnored(desired)
	if len(grafts) == 0 {
		return desired, pins
	}
	// Grafting edits the desired object in place.
	desired = desired.With(jsonval.Copy(fieldsOf(desired)))
	pins, grafts = m.pickIgnored(desired)
	for _, g := range grafts {
		if isBetterPinned := m.graftInto(g); isBetterPinned {
			pins = append(pins, g.at.path)
		}
	}
	return desired.With(desired.Value), pins
}

func (m *objectMerge) pickIgnored(desired *shape.Node) (pins []fieldpath.Path, grafts []*graft) {
	byValue := map[*shape.Node]*graft{}
	leave := func(paths []objpath.Path, onlyIfPresent bool) {
		for _, path := range paths {
			for _, p := range pick(path, desired, m.live) {
				value := either(p.want, p.have)
				switch {
				case onlyIfPresent && !isPresent(p.have):
				case !p.isInsideAtomic():
					pins = append(pins, p.path)
				case byValue[value] == nil:
					byValue[value] = &graft{at: p}
					grafts = append(grafts, byValue[value])
					fallthrough
				default:
					byValue[value].parts = append(byValue[value].parts, atomicPart{steps: p.rest, onlyIfPresent: onlyIfPresent})
				}
			}
		}
	}
	leave(m.in.Ignore, false)
	leave(kinds.InjectedItems(m.in.Kind, m.in.Live), false)
	leave(m.in.SetIfAbsent, true)
	return pins, grafts
}

// isPresent is false of a value that the server only shows for want of one, as in `resources: {}`.
func isPresent(n *shape.Node) bool {
	if n == nil {
		return false
	}
	standsForNone := n.Declared && jsonval.IsZero(n.Value) && n.Type.Unset(n.Value)
	return !standsForNone
}
