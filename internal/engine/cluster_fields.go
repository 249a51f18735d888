package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// This file finds the cluster's own fields, such as a Service's clusterIP. Such a field is kept: a
// replace or an adoption leaves it, and it is pruned only if we applied it. The replica count is also
// pinned, so it keeps its live value even if we applied it and then dropped it.

func (m *objectMerge) keepRules() []kinds.Keep {
	if m.in.Part == StatusOnly {
		return nil
	}
	return kinds.Keeps(m.in.Kind, m.in.Replicas, m.in.Desired, m.in.Live)
}

// findKept returns the cluster's own live fields, and those of them that are also pinned.
func (m *objectMerge) findKept(rules []kinds.Keep, entries []fields.Entry) (kept *fieldpath.Set, pins []fieldpath.Path) {
	var paths []fieldpath.Path
	for _, rule := range rules {
		for _, path := range rule.Paths {
			for _, p := range pick(path, m.desired, m.live) {
				if !ruleKeeps(rule, p, entries) {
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
		if key == fields.RecreateKey {
			// It must outlast the values that it stands for.
			pins = append(pins, annotationPath(key))
		}
	}
	return fields.FromPaths(paths), pins
}

// ruleKeeps reports whether a rule applies to a place that one of its paths leads to.
func ruleKeeps(rule kinds.Keep, p place, entries []fields.Entry) bool {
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

// findPlaceholders returns the desired values that mean "the cluster fills this in", such as
// `caBundle: ""`. They are not sent.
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
