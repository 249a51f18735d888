package engine

import (
	"slices"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
)

// A finalizer is one controller's, but managedFields give it to everyone who has written it: a restore,
// a `kubectl apply` of an exported object, or that controller's earlier code. None of them will ever
// remove it, so if ours stayed for their sake, the deletion would hang.

var finalizersRoot = fieldpath.NewSet(fieldPath("metadata", "finalizers"))

// soleFinalizer returns the finalizer among the fields that we apply, if there is just one. That one is
// ours. Of several, some may be other controllers', because a caller may pass the object's whole list
// with its own appended. The set is then empty.
func soleFinalizer(applied *fieldpath.Set) *fieldpath.Set {
	finalizers := finalizersIn(applied)
	if finalizers.Size() != 1 {
		return &fieldpath.Set{}
	}
	return finalizers
}

// claimFinalizer takes our finalizer out of what others own, so that it goes when we drop it. It stays
// only for a manager that will release it too.
func (o *owners) claimFinalizer() {
	ours := soleFinalizer(o.before)
	if ours.Intersection(o.others).Empty() {
		return
	}
	for _, owned := range [][]ownedFields{o.otherEntries, o.otherRecords} {
		for i, other := range owned {
			releasesItsOwn := strings.HasSuffix(other.manager, fields.PartialSuffix) || other.manager == fields.SetFinalizerManager
			if !releasesItsOwn {
				owned[i].set = other.set.Difference(ours)
			}
		}
	}
	o.others = unionOf(slices.Concat(o.otherEntries, o.otherRecords))
}

// copiedFinalizers returns the stated finalizers that only others own, if one more is stated. The caller has
// then passed the object's list with its own appended. If we claimed the copies, one could be left as our
// sole finalizer once ours has gone, and be removed in its place.
func (m *objectMerge) copiedFinalizers() (copies []fieldpath.Path) {
	if m.in.Part != SomeFields {
		return nil
	}
	stated := finalizersIn(fields.Of(m.desired))
	ofOthers := stated.Intersection(m.owners.others).Difference(m.owners.before)
	if ofOthers.Size() < stated.Size() {
		ofOthers.Iterate(func(path fieldpath.Path) { copies = append(copies, path.Copy()) })
	}
	return copies
}

func finalizersIn(set *fieldpath.Set) *fieldpath.Set {
	return fields.Within(set, finalizersRoot).Difference(finalizersRoot)
}
