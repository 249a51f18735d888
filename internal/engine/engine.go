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
	// unowned are the owner references that must go.
	unowned *fieldpath.Set
	// sent is desired without the pinned paths, and applied is what we hold after the write.
	sent                *shape.Node
	sentFields, applied *fieldpath.Set
	changes             []change
}

// mergeObject merges one object.
func mergeObject(in Input) (*merged, error) {
	if in.Part != WholeObject {
		if in.Live == nil {
			return nil, errors.New("it does not exist, and only a whole object can be created")
		}
		// A replace would remove all that lies outside the part.
		in.Strategy = min(in.Strategy, Merge)
	}
	o := &merged{in: in, recordKey: fields.RecordKey(in.Manager)}
	o.desired, o.live = o.desiredContent(), o.content(in.Live)
	o.unowned = o.droppedOwners()
	o.desired = strip(o.desired, fields.Top(o.unowned))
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
	pins = slices.Concat(pins, o.pickIgnored(), in.Admitted)
	if in.Part == StatusOnly {
		pins = append(pins, o.statusPins()...)
	}
	if err := o.mergeYielding(pins); err != nil {
		return nil, err
	}
	o.sentFields = fields.Of(o.sent)
	o.applied = o.appliedAfterWrite()
	o.Verdict = o.judge()
	return o, nil
}

// desiredContent returns what the caller asks for.
func (o *merged) desiredContent() *shape.Node {
	desired := o.content(o.in.Desired).Value.(map[string]any)
	switch {
	case o.in.Part == NoFields:
		desired = map[string]any{}
	case o.in.Part == StatusOnly:
		desired = keepTransitionTimes(o.in.Type, desired, o.in.Live).(map[string]any)
	case len(o.in.Ignore)+len(o.in.SetIfAbsent) > 0:
		// Ignoring a part of an atomic value edits it.
		desired = jsonval.Copy(desired)
	}
	return shape.Root(o.in.Type, desired)
}

// appliedAfterWrite returns the fields that a later call may prune.
func (o *merged) appliedAfterWrite() *fieldpath.Set {
	if o.in.Part == NoFields {
		return &fieldpath.Set{}
	}
	applied := o.sentFields
	if o.in.Part == SomeFields && !o.owners.tracked() {
		applied = o.contributed()
	}
	stillPinned := fields.Within(o.owners.before, o.pinned).RecursiveDifference(o.unowned)
	for _, more := range []*fieldpath.Set{stillPinned, o.owners.shared()} {
		if !more.Empty() {
			applied = applied.Union(more)
		}
	}
	return applied
}

// mergeYielding merges until the target changes nothing that a manager we yield to holds.
func (o *merged) mergeYielding(pins []fieldpath.Path) error {
	// One round pins every conflict that it sees, and only fields that exclude each other bring new ones.
	const rounds = 8
	for range rounds {
		o.pinned = fields.FromPaths(pins)
		o.sent = strip(o.desired, fields.Top(o.pinned))
		m := merger{untracked: !o.owners.tracked(), partial: o.in.isPartial()}
		o.target = strip(m.object(o.sent, o.live, o.scope()), fields.Top(o.unowned))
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
	// With neither managedFields nor a record, nothing says which fields of a status are ours.
	untrackedStatus := o.in.Part == StatusOnly && !o.owners.tracked()
	return scope{
		before: fields.Top(o.owners.before), others: fields.Top(o.owners.others),
		pinned: fields.Top(o.pinned), kept: fields.Top(o.kept),
		replace: o.in.Strategy == Replace || untrackedStatus,
	}
}
