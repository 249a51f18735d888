// Package engine works out, with no I/O, what an object should become and which write gets it there.
//
// Every strategy goes the same way. The paths to leave alone are picked; the target is merged from
// what we applied before, the desired object and the live one; its difference from the live object
// gives the verdict; and only then does the strategy choose the form of the write.
package engine

import (
	"errors"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/shape"
)

// merged is what an object should become.
type merged struct {
	Verdict Verdict
	// Yielded are the fields that were left to their managers.
	Yielded []Conflict

	in        Input
	recordKey string
	owners    *owners
	// desired, live and target are contents: objects without identity, status and our record.
	desired, live, target *shape.Node
	// pinned paths keep their live value. kept ones are the cluster's unless we applied them.
	pinned, kept *fieldpath.Set
	// sent is desired without the pinned paths, and applied is what we hold after the write.
	sent                *shape.Node
	sentFields, applied *fieldpath.Set
	changes             []change
}

// mergeObject merges one object.
func mergeObject(in Input) (*merged, error) {
	o := &merged{in: in, recordKey: fields.RecordKey(in.Manager)}
	o.desired, o.live = o.content(in.Desired), o.content(in.Live)
	if len(in.Ignore) > 0 {
		// Ignoring a part of an atomic value edits it.
		o.desired = shape.Root(in.Type, jsonval.Copy(o.desired.Value.(map[string]any)))
	}
	pins := o.pickKept()
	if in.Live == nil {
		o.target, o.sent, o.applied, o.Verdict = o.desired, o.desired, fields.Of(o.desired), Different
		o.owners, o.pinned = &owners{}, &fieldpath.Set{}
		return o, nil
	}
	var err error
	if o.owners, err = readOwners(in, o.kept); err != nil {
		return nil, err
	}
	if err := o.mergeYielding(slices.Concat(pins, o.pickIgnored(), in.Admitted)); err != nil {
		return nil, err
	}
	o.sentFields = fields.Of(o.sent)
	o.applied = o.sentFields
	for _, more := range []*fieldpath.Set{fields.Within(o.owners.before, o.pinned), o.owners.shared()} {
		if !more.Empty() {
			o.applied = o.applied.Union(more)
		}
	}
	o.Verdict = o.judge()
	return o, nil
}

// mergeYielding merges until the target changes nothing that a manager we yield to holds.
func (o *merged) mergeYielding(pins []fieldpath.Path) error {
	// One round pins every conflict that it sees, and only fields that exclude each other bring new ones.
	const rounds = 8
	for range rounds {
		o.pinned = fields.FromPaths(pins)
		o.sent = strip(o.desired, fields.Top(o.pinned))
		m := merger{untracked: !o.owners.tracked()}
		o.target = m.object(o.sent, o.live, o.scope())
		o.changes = diff(o.live, o.target)
		if o.in.Yields == nil {
			return nil
		}
		yielded := o.conflicts(o.changes, o.in.Yields)
		if len(yielded) == 0 {
			return nil
		}
		o.Yielded = append(o.Yielded, yielded...)
		paths := make([]fieldpath.Path, len(yielded))
		for i, c := range yielded {
			paths[i] = c.path
		}
		pins = slices.Concat(pins, paths, m.tiedTo(paths))
	}
	return errors.New("cannot leave the yielded fields as they are and apply the rest; use the conflict policy Force or Fail")
}

func (o *merged) scope() scope {
	return scope{
		before: fields.Top(o.owners.before), others: fields.Top(o.owners.others),
		pinned: fields.Top(o.pinned), kept: fields.Top(o.kept),
		replace: o.in.Strategy == Replace,
	}
}
