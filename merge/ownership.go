package merge

import (
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Managers returns the sorted names of the field managers that own a path of a live object, or a field
// inside it. It reads only the object's managedFields, and returns nil if they name no owner. A part of an
// atomic list or map has the managers of the whole.
func Managers(live map[string]any, path Path, s Schema) ([]string, error) {
	_, t, err := s.typeOf(live, nil)
	if err != nil {
		return nil, err
	}
	return engine.Managers(t, live, objpath.Path(path))
}

// RecordKey returns the key of the annotation that holds a field manager's record. The record lists the
// paths, without values, that the manager last applied by a merge or a replace. A later merge needs it
// to prune, so do not remove it from the live object.
func RecordKey(manager string) string { return fields.RecordKey(manager) }
