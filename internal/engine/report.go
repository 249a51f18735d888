package engine

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/redact"
	"github.com/kconverge/kconverge/internal/shape"
)

// Change is a difference as users see it. merge.Change describes the fields.
type Change struct {
	Path     string
	From, To any
	Manager  string
}

// Conflict is a field that a write would change, and another manager that holds it.
type Conflict struct {
	Path, Manager string
	path          fieldpath.Path
}

// Conflicts lists the fields that the write changes and that a manager who passes the test holds.
// The reply of a dry run shows which really change; nil judges by the target.
func (o *merged) Conflicts(reply map[string]any, test func(manager string) bool) []Conflict {
	if reply == nil {
		return o.conflicts(o.changes, test)
	}
	return o.conflicts(diff(o.live, o.content(reply)), test)
}

// SharedAcrossVersions reports whether a manager who passes the test wrote in another API version,
// where a field may have another path. Only a dry run shows what a write takes from it.
func (o *merged) SharedAcrossVersions(test func(manager string) bool) bool {
	return slices.ContainsFunc(o.owners.entries, func(e fields.Entry) bool { return o.inOtherVersion(e) && test(e.Manager) })
}

func (o *merged) inOtherVersion(e fields.Entry) bool {
	return !o.owners.isOurs(e) && !isAnonymous(e) && e.Subresource != "status" && e.APIVersion != o.in.Desired["apiVersion"]
}

// ConflictsAcrossVersions lists the fields, by their paths there, that such managers lose in a reply.
func (o *merged) ConflictsAcrossVersions(reply map[string]any, test func(manager string) bool) []Conflict {
	after, _ := fields.Entries(reply)
	var found []Conflict
	for _, e := range o.owners.entries {
		if o.inOtherVersion(e) && test(e.Manager) {
			left := fields.Union(after, func(other fields.Entry) bool { return other.Manager == e.Manager })
			e.Set.Leaves().Difference(left).Iterate(func(path fieldpath.Path) {
				found = append(found, Conflict{Path: objpath.Of(path).String(), Manager: e.Manager})
			})
		}
	}
	return found
}

func (o *merged) conflicts(changes []change, test func(manager string) bool) []Conflict {
	var found []Conflict
	for _, c := range changes {
		if fields.Touches(o.unowned, c.path) {
			continue
		}
		for _, manager := range o.owners.holders(c) {
			if test(manager) {
				found = append(found, Conflict{Path: objpath.Of(c.path).String(), Manager: manager, path: c.path})
			}
		}
	}
	return found
}

// Changes lists what a write changed, by its reply. With nil it lists what the target is sure to change.
func (o *merged) Changes(reply map[string]any) []Change {
	if reply == nil {
		return report(o.in.Kind, o.owners, slices.DeleteFunc(slices.Clone(o.changes), func(c change) bool { return !o.isCertain(c) }))
	}
	intended := map[string]*shape.Node{}
	for _, c := range o.changes {
		if c.from == nil {
			intended[c.path.String()] = c.to
		}
	}
	var changes []change
	for _, c := range diff(o.live, o.content(reply)) {
		// What comes with a new struct or item, or goes with an old one, is the server's defaults.
		switch asked := intended[c.path.String()]; {
		case c.from == nil && asked != nil && c.to.IsItem():
			c.to = asked
		case c.inside && c.from == nil && asked == nil,
			c.inside && c.to == nil && !fields.At(o.owners.before, c.path).Any() && !fields.At(o.owners.others, c.path).Any():
			continue
		}
		changes = append(changes, c)
	}
	return report(o.in.Kind, o.owners, changes)
}

// Diff lists the differences between two versions of an object, with the managers of the first.
func Diff(t *shape.Type, kind schema.GroupKind, from, to map[string]any) ([]Change, error) {
	entries, err := fields.Entries(from)
	if err != nil {
		return nil, err
	}
	holders := &owners{entries: entries, others: fields.Held(entries)}
	return report(kind, holders, diff(content(t, from, ""), content(t, to, ""))), nil
}

func report(kind schema.GroupKind, owners *owners, changes []change) []Change {
	var out []Change
	for _, c := range changes {
		path := objpath.Of(c.path)
		key, isAnnotation := annotationKey(path)
		if isAnnotation && key != "" && (key == kinds.Counter(kind) || fields.IsRecordKey(key)) {
			continue
		}
		// Tools copy whole manifests into annotations, kubectl's last-applied among them.
		masked := kind == kinds.Secret && (isAnnotation || !slices.Contains([]string{"metadata", "type", "immutable"}, path.Steps()[0].Name))
		out = append(out, Change{Path: path.String(), From: shown(c.from, masked), To: shown(c.to, masked), Manager: owners.holder(c)})
	}
	slices.SortStableFunc(out, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return out
}

// annotationKey is true for the annotations, and for one of them, which it names.
func annotationKey(path objpath.Path) (key string, isAnnotation bool) {
	steps := path.Steps()
	if len(steps) < 2 || steps[0].Name != "metadata" || steps[1].Name != "annotations" {
		return "", false
	}
	if len(steps) > 2 {
		key = steps[2].Name
	}
	return key, true
}

func shown(n *shape.Node, masked bool) any {
	switch {
	case n == nil:
		return nil
	case masked:
		return redact.Mask
	default:
		return n.Value
	}
}
