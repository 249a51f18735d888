package plan

import (
	"maps"
	"slices"
)

// Guards lists every guard. TestEveryGuardIsListed holds it against the source.
var Guards = []string{
	string(confirmsListing), string(checksMarker), string(readsFormerFromServer), string(checksParentExists), string(checksParentIsCurrent),
	string(withholdsReference), string(disownsAtOnce), string(readsOwnerAfterObject), string(checksParentTerminates),
	string(readsParentFirst), string(seesLostReference), string(needsEvidence), string(marksBorrowed), string(sparesOccupiedNamespace),
	string(listsContents), string(holdsWhatIsUsed), string(judgesUsersByServer), string(namesFinalizerFirst), string(listsGivenMembers),
	string(stopsWhenOvertaken),
}

// SwitchOff takes one guard out of the passes for this Want.
func (w *Want) SwitchOff(name string) { w.without = guard(name) }

// InventoryKey names the ConfigMap of a set under a field manager.
func (n Name) InventoryKey(manager string) Key {
	return n.inventoryIn(n.Namespace, n.IDUnder(manager)).Key
}

// Clone returns a View that can learn apart from this one.
func (v *View) Clone() *View {
	clone := *v
	clone.Objects, clone.Lists, clone.Members = maps.Clone(v.Objects), maps.Clone(v.Lists), slices.Clone(v.Members)
	clone.Attempts, clone.Forgotten = maps.Clone(v.Attempts), maps.Clone(v.Forgotten)
	return &clone
}

// IsOvertaken is the one part of a View that its exported fields do not show.
func (v *View) IsOvertaken() bool { return v.isOvertaken }
