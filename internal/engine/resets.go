package engine

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// A few fields do not return to their default when an update leaves them out. The target names the
// default there, so that the object ends as a new one from the same manifest would.

// withResets returns the merged content with those defaults, or merged itself if it needs none.
func (m *objectMerge) withResets(merged *shape.Node) *shape.Node {
	if m.in.Part == StatusOnly {
		return merged
	}
	rules, live := kinds.UpdatesOf(m.in.Kind), fieldsOf(m.live)
	reset := func(path []string, value any) {
		if value != nil && !jsonval.Equal(value, jsonval.Get(live, path...)) {
			merged = merged.With(jsonval.With(fieldsOf(merged), value, path...))
		}
	}
	for _, field := range rules.Derived {
		// A value that already disagreed with its source fields stays, because someone may rely on it.
		// Correcting a NetworkPolicy's policyTypes could block traffic with no change of the manifest.
		followedSoFar := jsonval.Equal(jsonval.Get(fieldsOf(merged), field.Path...), field.Value(live))
		if followedSoFar && m.isLeftToServer(field.Path) && !m.isOwnedByOthers(field.Path) {
			reset(field.Path, field.Value(fieldsOf(merged)))
		}
	}
	for _, field := range rules.Sticky {
		if field.Default != nil && isRemoved(field.Path, m.live, merged) {
			reset(field.Path, field.Default(fieldsOf(m.desired), fieldsOf(merged)))
		}
	}
	return merged
}

func isRemoved(path []string, from, to *shape.Node) bool {
	return jsonval.Get(fieldsOf(from), path...) != nil && jsonval.Get(fieldsOf(to), path...) == nil
}

// isLeftToServer reports whether a field is neither desired nor pinned.
func (m *objectMerge) isLeftToServer(path []string) bool {
	return jsonval.IsZero(jsonval.Get(fieldsOf(m.desired), path...)) && !fields.Touches(m.pinned, fieldPath(path...))
}

func (m *objectMerge) isOwnedByOthers(path []string) bool {
	return fields.At(m.owners.others, fieldPath(path...)).Any()
}

// warnOfMismatches names the derived fields that disagree with the fields that they are derived from.
func (m *objectMerge) warnOfMismatches() (warnings []string) {
	if m.in.Part == StatusOnly {
		return nil
	}
	target := fieldsOf(m.target)
	for _, field := range kinds.UpdatesOf(m.in.Kind).Derived {
		sourceChanges := !jsonval.Equal(field.Value(fieldsOf(m.live)), field.Value(target))
		isOurConcern := sourceChanges || !m.in.isPartial()
		isDerived := m.isLeftToServer(field.Path) && jsonval.Get(target, field.Path...) != nil
		if !isOurConcern || !isDerived {
			continue
		}
		mayBeIntended := m.isOwnedByOthers(field.Path) && !sourceChanges
		if mismatch := field.Mismatch(target, mayBeIntended); mismatch != "" {
			warnings = append(warnings, fmt.Sprintf("the live `%s` %s; set it in the manifest", objpath.OfFields(field.Path...), mismatch))
		}
	}
	return warnings
}

// needsRecreate returns the dropped fields that no update can remove.
func (m *objectMerge) needsRecreate() (paths []string) {
	if m.in.Part != WholeObject {
		return nil
	}
	for _, field := range kinds.UpdatesOf(m.in.Kind).Sticky {
		if field.NeedsRecreate == nil || !isRemoved(field.Path, m.live, m.target) {
			continue
		}
		if field.NeedsRecreate(jsonval.Get(m.in.Live, field.Path...), fieldsOf(m.target)) {
			paths = append(paths, objpath.OfFields(field.Path...).String())
		}
	}
	return paths
}

// isRetained reports whether the server keeps a field when an update leaves it out.
func (m *objectMerge) isRetained(path fieldpath.Path) bool {
	return slices.ContainsFunc(kinds.UpdatesOf(m.in.Kind).Retained, objpath.Of(path).Overlaps)
}
