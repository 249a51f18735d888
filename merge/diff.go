package merge

import "github.com/kconverge/kconverge/internal/engine"

// Change is one difference between two versions of an object.
type Change struct {
	// Path is the field, as [ParsePath] reads it. List items are named by their keys. For a member
	// of a set, such as a finalizer, it is the list.
	Path string `json:"path"`
	// From and To are JSON values, and nil where the field is absent. If only the order of a list
	// changed, they list the items' keys. A Secret's values and annotations are replaced by "***".
	From any `json:"from,omitempty"`
	To   any `json:"to,omitempty"`
	// Manager owned the field before the change. It is empty if none did.
	Manager string `json:"manager,omitempty"`
}

// Diff lists what differs between two versions of an object, sorted by path. Both must have the same
// apiVersion and kind. Each [Change] names the field's manager, from the managedFields of from.
//
// Diff leaves out the status, the metadata that the server sets, and records (see [RecordKey]). Two
// spellings of one value, such as 0.5 and "500m", do not differ.
func Diff(from, to map[string]any, s Schema) ([]Change, error) {
	kind, t, err := s.typeOf(from, to)
	if err != nil {
		return nil, err
	}
	// typeOf allows a nil second object, but Diff needs both.
	if _, _, err := s.typeOf(to, from); err != nil {
		return nil, err
	}
	found, err := engine.Diff(t, kind, from, to)
	var changes []Change
	for _, c := range found {
		changes = append(changes, Change(c))
	}
	return changes, err
}
