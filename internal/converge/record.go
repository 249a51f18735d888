package converge

import (
	"errors"
	"fmt"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
)

// plan is engine.Compute. To a record that is too large it adds the way out, which depends on why the
// write needs a record.
func (p *pass) plan(input engine.Input) (*engine.Plan, error) {
	plan, err := engine.Compute(input)
	if errors.Is(err, fields.ErrRecordTooLarge) {
		err = fmt.Errorf("%w; split the object%s", err, p.wayAroundRecord())
	}
	return plan, err
}

func (p *pass) wayAroundRecord() string {
	in := p.call.intent
	recordKey := fields.RecordKey(in.Manager)
	switch strategy := p.decision.Strategy; {
	case strategy == annotations.Replace:
		return fmt.Sprintf(", or leave out %s and %s, since server-side apply needs no record",
			in.DirectiveKey(annotations.KeyReplace), annotations.KeyReplaceWhen)
	case p.call.converger.Policy.DisablesSSA(in.Kind.GroupKind()):
		return ", or turn DisableSSA and DisableSSAFor off for this kind, since server-side apply needs no record"
	case strategy == annotations.Merge, !p.live.Exists():
		// The server leaves no choice.
		return ""
	case p.live.Annotation(recordKey) != "":
		return fmt.Sprintf(", or remove the annotation %s that an earlier merge or replace left; "+
			"the fields that those wrote are then no longer pruned", recordKey)
	default:
		return ", or do with a smaller manifest what only a merge can do, such as a write that takes over another manager's fields"
	}
}
