package engine

import (
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// Successor returns the desired object for creating it anew. Replicas that the manifest lacks, ignores
// or yields stay as they are.
func (p *Plan) Successor() map[string]any {
	successor := jsonval.Copy(p.merge.in.Desired)
	for _, rule := range p.merge.keepRules() {
		for _, path := range rule.Paths {
			if values := path.Get(fieldsOf(p.merge.target)); rule.Always && len(values) == 1 {
				// A manifest that has no place for the value is left to the server to refuse.
				_ = path.Set(successor, values[0])
			}
		}
	}
	return successor
}

// AlreadyAs returns the changes that would be none in effect, because the live object has there
// what a new one is admitted with. It is nil if there are none.
func (p *Plan) AlreadyAs(admitted map[string]any) (same []fieldpath.Path) {
	m := p.merge
	differing := changedPaths(diff(m.live, m.content(admitted)))
	for _, c := range m.changes {
		isDropped := c.to == nil && fields.At(m.owners.before, c.path).Any()
		if !isDropped && !fields.Touches(differing, c.path) {
			same = append(same, c.path)
		}
	}
	return same
}
