package engine

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// A field may have another path in another API version, as an autoscaler's metrics have. If the
// manifest changes its version and drops such a field, the path that we remember leads nowhere.
// Server-side apply misses it too, if it shares an atomic value with a field that is still desired.
//
// Only the server can convert, so the caller reads the object in the earlier version too. What the
// two readings do not have in common has moved. A record does not name its version, but the
// managedFields entry that owns the record does.

// versionChange is what is known of the fields that we applied in other API versions.
type versionChange struct {
	// unread are the versions in which the live object must be read to find those fields.
	unread []string
	// lost are those that could not be found, by their earlier paths.
	lost []fieldpath.Path
	// found are the others, by their paths in the live object.
	found *fieldpath.Set
}

// countMovedFieldsAsApplied counts as applied the live fields that we applied under other paths.
func (m *objectMerge) countMovedFieldsAsApplied() {
	m.versions.found = &fieldpath.Set{}
	if m.in.Part == StatusOnly {
		return
	}
	o := m.owners
	for _, e := range o.entries {
		if !o.isOurs(e) || e.Subresource != "" || e.APIVersion == m.in.apiVersion() {
			continue
		}
		applied := &fieldpath.Set{}
		if o.isOurApply(e) || o.isAdopted(e) {
			applied = e.Set.Intersection(o.before)
		}
		if o.record != nil && e.Set.Has(annotationPath(m.recordKey)) {
			applied = fields.Join(applied, o.record)
		}
		m.versions.found = fields.Join(m.versions.found, m.findMoved(e.APIVersion, applied))
	}
	o.before = fields.Join(o.before, m.versions.found)
}

// findMoved returns the live paths of the fields that we applied in an earlier version, where those
// paths differ. It notes the version as unread, or fields as lost, if it cannot tell.
func (m *objectMerge) findMoved(version string, applied *fieldpath.Set) *fieldpath.Set {
	var missing []fieldpath.Path
	applied.Leaves().Iterate(func(path fieldpath.Path) {
		if !hasPath(m.live, path) && !hasPath(m.desired, path) {
			missing = append(missing, path.Copy())
		}
	})
	if len(missing) == 0 {
		return &fieldpath.Set{}
	}
	earlierObject, wasAsked := m.in.LiveIn[version]
	if earlierObject == nil {
		if !wasAsked && !slices.Contains(m.versions.unread, version) {
			m.versions.unread = append(m.versions.unread, version)
		}
		m.versions.lost = append(m.versions.lost, missing...)
		return &fieldpath.Set{}
	}

	earlier := content(m.typeIn(version, applied), earlierObject, m.recordKey)
	var ours, theirs []change
	for _, c := range onlyIn(earlier, m.live) {
		switch {
		case fields.Touches(m.owners.others, c.path):
			theirs = append(theirs, c)
		case fields.Touches(applied, c.path):
			ours = append(ours, c)
		}
	}
	if len(ours) == 0 {
		return &fieldpath.Set{}
	}
	// If fields of another manager have moved too, only its value can tell who owns a live field. One
	// with a value of theirs is theirs. If one of their values cannot be found, any live field may be
	// theirs, so only one with a value of ours counts as ours.
	candidates := onlyIn(m.live, earlier)
	isAnyOfTheirsUntraced := slices.ContainsFunc(theirs, func(c change) bool { return !hasValueOf(candidates, c) })
	var found []change
	for _, c := range candidates {
		if !hasValueOf(theirs, c) && (!isAnyOfTheirsUntraced || hasValueOf(ours, c)) {
			found = append(found, c)
		}
	}
	for _, c := range ours {
		if len(theirs) > 0 && !hasValueOf(found, c) {
			m.versions.lost = append(m.versions.lost, c.path)
		}
	}
	return fields.Outside(changedPaths(found), m.kept)
}

func (m *objectMerge) isOurUpdateInOtherVersion(e fields.Entry) bool {
	return m.owners.isOurUpdate(e) && m.in.isSamePartInOtherVersion(e)
}

// othersOwnMovedFields reports whether another manager owns, in another API version, a field that the
// live object does not have under that path.
func (m *objectMerge) othersOwnMovedFields() (moved bool) {
	if m.in.Part == StatusOnly {
		return false
	}
	for _, e := range m.owners.entries {
		isInOtherVersion := e.Subresource == "" && e.APIVersion != m.in.apiVersion()
		if isInOtherVersion && !m.owners.isOurs(e) {
			fields.Outside(e.Set, outsideContent).Iterate(func(path fieldpath.Path) { moved = moved || !hasPath(m.live, path) })
		}
	}
	return moved
}

// outsideContent covers the fields that a content may lack in any version.
var outsideContent = fieldpath.NewSet(fieldPath("metadata"), fieldPath("status"))

// typeIn returns the kind's type in another version. Of a custom kind, only the list keys matter.
func (m *objectMerge) typeIn(version string, applied *fieldpath.Set) *shape.Type {
	if t := shape.BuiltIn(schema.FromAPIVersionAndKind(version, m.in.Kind.Kind)); t != nil {
		return t
	}
	return shape.Learn(fields.Join(applied, fields.Union(m.owners.entries, func(e fields.Entry) bool { return e.APIVersion == version })))
}

// onlyIn returns the leaves and list items of one object that the other lacks, as their removals.
func onlyIn(these, others *shape.Node) (found []change) {
	walk(these, nil, func(path fieldpath.Path, n *shape.Node) bool {
		branch, _ := n.Open()
		isLeafOrItem := len(branch.Children) == 0 || n.IsItem()
		if isLeafOrItem && !hasPath(others, path) {
			found = append(found, change{path: path, from: n})
			return false
		}
		return true
	})
	return found
}

// hasPath also looks inside atomic values, since what is atomic in one version need not be in another.
func hasPath(object *shape.Node, path fieldpath.Path) bool {
	return object.At(path) != nil || len(objpath.Of(path).Get(fieldsOf(object))) > 0
}

// hasValueOf reports whether one of the removals has the same value as the removal c.
func hasValueOf(removals []change, c change) bool {
	return slices.ContainsFunc(removals, func(other change) bool { return jsonval.Equal(other.from.Value, c.from.Value) })
}

// warnOfLost names the fields that may stay under another path.
func (m *objectMerge) warnOfLost() []string {
	if len(m.versions.lost) == 0 || m.in.Strategy == Replace {
		return nil
	}
	return []string{fmt.Sprintf("%s: applied in another API version, and not found in %s; if it has another path there and "+
		"is no longer desired, it stays until you remove it", listPaths(m.versions.lost), m.in.apiVersion())}
}
