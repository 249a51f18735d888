package engine

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// adoptPatches returns the entries as they are once we own the stated fields of the managers in
// Input.AdoptPatches, and those fields. All else stays theirs: an operator's old manager may also have
// stored an image or a limit in the object, which a call about one finalizer does not repeat.
func (m *objectMerge) adoptPatches(live []fields.Entry) (entries []fields.Entry, adopted *fieldpath.Set) {
	managers, adopted := withoutRecord(m.in.AdoptPatches, m.in.Live), &fieldpath.Set{}
	if len(managers) == 0 {
		return live, adopted
	}
	stated := m.statedForAdoption()
	for _, e := range live {
		isPatch := e.Operation == metav1.ManagedFieldsOperationUpdate && e.Subresource != "status"
		if !isPatch || !slices.Contains(managers, e.Manager) {
			entries = append(entries, e)
			continue
		}
		moved, rest := moveFields(e, whollyStated(e.Set, stated, m.live), m.in.Manager)
		entries = append(entries, moved, rest)
		adopted = fields.Join(adopted, moved.Set.Intersection(stated))
	}
	return entries, adopted
}

// statedForAdoption returns the desired fields. A release has none, and adopts only finalizers, since
// an object that was being deleted during an upgrade never had its finalizer adopted.
func (m *objectMerge) statedForAdoption() *fieldpath.Set {
	if m.in.Part != NoFields {
		return fields.Of(m.desired)
	}
	finalizers, _ := jsonval.Get(m.in.Live, "metadata", "finalizers").([]any)
	isNotNamed := func(item any) bool {
		name, _ := item.(string)
		return len(m.in.AdoptFinalizers) > 0 && !slices.Contains(m.in.AdoptFinalizers, name)
	}
	return fields.Of(m.content(jsonval.With(nil, slices.DeleteFunc(slices.Clone(finalizers), isNotNamed), "metadata", "finalizers")))
}

// whollyStated returns those of a manager's fields that are stated with all that it chose in them. A
// container that is named only to reach one variable stays theirs, or it would go when we drop that.
func whollyStated(theirs, stated *fieldpath.Set, live *shape.Node) *fieldpath.Set {
	unstated := theirs.Difference(stated)
	unstated = unstated.Difference(defaultsAmong(unstated, live))
	var paths []fieldpath.Path
	theirs.Intersection(stated).Iterate(func(path fieldpath.Path) {
		if !isKeyOfItem(path) && !fields.At(unstated, path).Below() {
			paths = append(paths, path.Copy())
		}
	})
	return fields.FromPaths(paths)
}
