package merge

import "github.com/kconverge/kconverge/internal/engine"

// Change is one difference between two versions of an object.
type Change struct {
	// Path is the field, as [ParsePath] reads it. List items are named by their keys. For a member
	// of a set, such as a finalizer, it is the list.
	Path string `json:"path"`
	// From and To are JSON values, and nil where the field is absent. For a change of order they
	// list the items' keys. A Secret's values and annotations read "***".
	From any `json:"from,omitempty"`
	To   any `json:"to,omitempty"`
	// Manager owned the field before the change. It is empty if none did.
	Manager string `json:"manager,omitempty"`
}

// Diff lists what differs between two versions of an object, by path. It leaves out status,
// server-set metadata, records, and values that the server stores alike, such as 0.5 and "500m".
// Managers come from the managedFields of from.
func Diff(from, to map[string]any, s Schema) ([]Change, error) {
	kind, t, err := s.typeOf(from, to)
	if err == nil {
		_, _, err = s.typeOf(to, from)
	}
	if err != nil {
		return nil, err
	}
	found, err := engine.Diff(t, kind, from, to)
	var changes []Change
	for _, c := range found {
		changes = append(changes, Change(c))
	}
	return changes, err
}
