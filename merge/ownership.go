package merge

import (
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Managers lists, sorted, the field managers that own a path of a live object or a field inside it.
func Managers(live map[string]any, path Path, s Schema) ([]string, error) {
	_, t, err := s.typeOf(live, nil)
	if err != nil {
		return nil, err
	}
	return engine.Managers(t, live, objpath.Path(path))
}

// RecordKey returns the annotation in which a field manager's record stands: the paths, without
// values, that it last applied by a merge or a replace.
func RecordKey(manager string) string { return fields.RecordKey(manager) }
