package set

import (
	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/terminal"
)

// obeyDirectives acts on the two directives that hold for a whole set, as the parent lends them or
// the call gives them. It reads no others, so that a fault in one of those cannot hold up a teardown.
func (p *pass) obeyDirectives(parent intent.Object) error {
	config := p.converger.Config
	var given, lent map[string]string
	if p.spec.Options.Directives != nil {
		given = *p.spec.Options.Directives
	}
	if parent != nil {
		var err error
		if lent, err = config.LentBy(parent); err != nil {
			return terminal.Mark(err)
		}
	}
	for _, source := range []struct {
		directives map[string]string
		orphans    *bool
	}{{given, &p.callOrphans}, {lent, &p.parentOrphans}} {
		if len(source.directives) == 0 {
			continue
		}
		directives, err := config.Directives.Parse(map[string]string{
			annotations.KeyDisableReconciliation: source.directives[annotations.KeyDisableReconciliation],
			annotations.KeyDeletionStrategy:      source.directives[annotations.KeyDeletionStrategy],
		}, nil)
		switch {
		case err != nil:
			return terminal.Mark(err)
		case directives.DisableReconciliation:
			return &halt{paused: true, message: "disable-reconciliation is true, so nothing is written or deleted"}
		}
		*source.orphans = *source.orphans || directives.DeletionStrategy == annotations.Orphan
	}
	return nil
}

// lender returns the object that lends its directives to the members, or nil.
func (p *pass) lender() intent.Object {
	if given := p.spec.Options.Parent; given != nil {
		return *given
	}
	return p.spec.Parent
}
