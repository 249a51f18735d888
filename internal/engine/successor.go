package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// Successor returns the desired object for creating it anew. Replicas that the manifest lacks, ignores
// or yields stay as they are.
func (o *merged) Successor() map[string]any {
	successor := jsonval.Copy(o.in.Desired)
	for _, rule := range kinds.Keeps(o.in.Kind, o.in.Replicas, successor) {
		for _, path := range rule.Paths {
			if values := path.Get(o.target.Value.(map[string]any)); rule.Always && len(values) == 1 {
				// A manifest that has no place for the value is left to the server to refuse.
				_ = path.Set(successor, values[0])
			}
		}
	}
	return successor
}

// AlreadyAs returns the changes that would be none in effect, because the live object has there
// what a new one is admitted with. It is nil if there are none.
func (o *merged) AlreadyAs(admitted map[string]any) []fieldpath.Path {
	var differing, same []fieldpath.Path
	for _, c := range diff(o.live, o.content(admitted)) {
		differing = append(differing, c.path)
	}
	differs := fields.FromPaths(differing)
	for _, c := range o.changes {
		dropped := c.to == nil && fields.At(o.owners.before, c.path).Any()
		if !dropped && !fields.Touches(differs, c.path) {
			same = append(same, c.path)
		}
	}
	return same
}
