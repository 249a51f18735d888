package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file has the rules for a few fields of an object that belongs to someone else.

// isPartial reports whether the rest of the object is someone else's.
func (in Input) isPartial() bool { return in.Part == SomeFields || in.Part == NoFields }

// leavesObject reports whether we apply no field of someone else's object any more. The write then
// removes our record and our managedFields entries.
func (m *objectMerge) leavesObject() bool {
	return m.in.isPartial() && m.applied != nil && m.applied.Empty()
}

// contributed returns the fields to record on an object without managedFields: those that we added
// or changed. Nothing else would show later that the container to which we added a variable was
// there before us, and must stay after us. Our finalizer is ours whoever added it.
func (m *objectMerge) contributed() *fieldpath.Set {
	thereBeforeUs := fields.Everything(m.live).Difference(m.owners.before).Difference(changedPaths(m.changes))
	return fields.Everything(m.sent).Difference(thereBeforeUs.Difference(soleFinalizer(m.sentFields)))
}

// leftByAdoption returns those of the kept fields that an adoption does not take. A manager of a few
// fields takes over its predecessor's finalizer, which nobody else would ever remove.
func (in Input) leftByAdoption(kept *fieldpath.Set) *fieldpath.Set {
	if !in.isPartial() {
		return kept
	}
	return fields.Outside(kept, finalizersRoot)
}

// unownedAmongOurs returns the live fields that are next to ours, have no owner, and are not defaults.
//
// Nobody owns a container that admission injected. Once we set a variable in it, managedFields say that
// the container is ours alone. Only these fields show that it must stay when we drop the variable.
func (m *objectMerge) unownedAmongOurs() *fieldpath.Set {
	if !m.in.isPartial() || !m.owners.hasManagedFields() {
		return nil
	}
	var allocated []place
	for _, path := range kinds.PoolsOf(m.in.Kind).Ports {
		allocated = append(allocated, pick(path, m.live, m.live)...)
	}
	accountedFor := fields.Join(m.owners.others, pathsOf(allocated))

	var unowned []fieldpath.Path
	walk(m.live, nil, func(path fieldpath.Path, n *shape.Node) bool {
		if fields.At(m.owners.before, path).Any() {
			return true
		}
		parent := m.live.At(path[:len(path)-1])
		// A list that we applied as one value is ours with all its items.
		inOurList := n.IsItem() && !fields.At(m.owners.before, path[:len(path)-1]).Below()
		isExplained := inOurList || fields.At(accountedFor, path).Any() || parent.IsKey(n) || mayBeDefault(parent, n)
		if !isExplained {
			unowned = append(unowned, path)
		}
		return false
	})
	return fields.FromPaths(unowned)
}

func mayBeDefault(parent, field *shape.Node) bool {
	// Without a schema, no default is known. A field that has no owner is then most likely one.
	if parent.Type.Guessed {
		return true
	}
	return field.Declared && (field.Type.Unset(field.Value) || kinds.MayBeDefault(parent.Type.Name, field.ID, fieldsOf(parent)))
}

// atomicConflicts lists the changes that overwrite an atomic list or map of others. That would drop
// their items, or else take them along when we release the value, so it takes Force for that very manager.
func (m *objectMerge) atomicConflicts(changes []change) (found []Conflict) {
	if m.in.Part != SomeFields {
		return nil
	}
	for _, c := range changes {
		overwritesItems := !c.reordered && jsonval.HasChildren(valueOf(c.from))
		// A reply may also show what admission has changed.
		if !overwritesItems || m.sent.At(c.path) == nil {
			continue
		}
		managers := m.owners.takenFrom(c)
		if len(managers) == 0 && !m.owners.owns(c.path) {
			managers = []string{unknownManager}
		}
		for _, manager := range managers {
			if m.in.ForcesByName == nil || !m.in.ForcesByName(manager) {
				found = append(found, Conflict{Path: objpath.Of(c.path).String(), Manager: manager, path: c.path})
			}
		}
	}
	return found
}
