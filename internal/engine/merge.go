package engine

import (
	"errors"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/shape"
)

// objectMerge is one object's merge: what went into it and what came out. Its nodes are not whole
// objects, but their content as content.go defines it.
type objectMerge struct {
	in        Input
	recordKey string
	owners    *owners
	versions  versionChange

	// live is nil if there is no such object.
	desired, live *shape.Node
	// kept fields are the cluster's, unless we applied them. pinned ones keep their live value.
	kept, pinned *fieldpath.Set
	// droppedOwners are the owner references that must go.
	droppedOwners *fieldpath.Set

	// sent is desired without the pinned fields, and sentFields are its paths.
	sent       *shape.Node
	sentFields *fieldpath.Set
	// target is what live should become, and changes lead there.
	target  *shape.Node
	changes []change
	yielded []Conflict
	// hasResets is true if the target sets a field back to its default; see resets.go.
	hasResets bool
	// sendsEmptyList is true if only a record can name one of the fields that we send; see empty_lists.go.
	sendsEmptyList bool
	// dropped are the fields that we applied before and no longer send.
	dropped *fieldpath.Set
	// applied are the fields that a later call may prune. If it is nil, no record is written.
	applied *fieldpath.Set
}

// newObjectMerge has only the contents.
func newObjectMerge(in Input) *objectMerge {
	m := &objectMerge{in: in, recordKey: fields.RecordKey(in.Manager), owners: &owners{}}
	m.desired, m.live = m.desiredContent(), m.content(in.Live)
	return m
}

// mergeObject computes the target, and the changes that lead to it.
func mergeObject(in Input) (*objectMerge, error) {
	if in.Part != WholeObject {
		if in.Live == nil {
			return nil, errors.New("it does not exist, and only a whole object can be created")
		}
		if in.Strategy == Replace {
			// A replace would remove all that lies outside the part.
			in.Strategy = Merge
		}
	}
	m := newObjectMerge(in)
	m.droppedOwners = m.findDroppedOwners()
	rules := m.keepRules()
	placeholders := m.findPlaceholders(rules)
	m.desired = without(m.desired, fields.Join(m.droppedOwners, pathsOf(placeholders)))
	if in.Live == nil {
		m.target, m.applied = m.desired, m.withEmptyLists(fields.Of(m.desired), m.desired)
		return m, nil
	}

	entries, err := fields.Entries(in.Live)
	if err != nil {
		return nil, err
	}
	var pins []fieldpath.Path
	m.kept, pins = m.findKept(rules, entries)
	entries, patched := m.adoptPatches(entries)
	if m.owners, err = readOwners(in, entries, m.kept); err != nil {
		return nil, err
	}
	if in.isPartial() {
		m.owners.before = fields.Join(m.owners.before, patched)
		m.owners.adoptsPatches = !patched.Empty()
		m.owners.claimFinalizer()
	}
	m.countEmptyListsAsApplied()
	m.countMovedFieldsAsApplied()

	var ignored []fieldpath.Path
	m.desired, ignored = m.leaveIgnored()
	pins = slices.Concat(pins, ignored, m.placeholderPins(placeholders), m.statusPins(), m.copiedFinalizers(), in.Admitted, in.Unremovable)
	if err := m.mergeYielding(pins); err != nil {
		return nil, err
	}
	m.sentFields = m.withEmptyLists(fields.Of(m.sent), m.sent)
	m.dropped = fields.Minus(m.owners.before, m.sentFields)
	m.applied = m.appliedAfterWrite()
	return m, nil
}

// mergeYielding merges until the target changes nothing that is owned by a manager we yield to.
func (m *objectMerge) mergeYielding(pins []fieldpath.Path) error {
	// One round pins every conflict that it sees. Only mutually exclusive fields bring new ones.
	const maxRounds = 8
	for range maxRounds {
		ties := m.mergeAround(fields.FromPaths(pins))
		yielded := m.conflicts(m.changes, m.in.Yields)
		if len(yielded) == 0 {
			return nil
		}
		m.yielded = append(m.yielded, yielded...)
		paths := make([]fieldpath.Path, len(yielded))
		for i, c := range yielded {
			paths[i] = c.path
		}
		pins = slices.Concat(pins, paths, ties.tiedTo(paths))
	}
	return errors.New("cannot leave the yielded fields as they are and apply the rest; use the conflict policy Force or Fail")
}

// mergeAround sets the target, in which the pinned fields have their live values.
func (m *objectMerge) mergeAround(pinned *fieldpath.Set) ties {
	unowned := m.unownedAmongOurs()
	m.pinned, m.sent = pinned, m.keepingOthersOrder(without(m.desired, pinned), unowned)
	// With neither managedFields nor a record, nothing says which fields of a status are ours.
	isStatusWithoutOwners := m.in.Part == StatusOnly && !m.owners.hasManagedFields()
	top := scope{
		before: fields.Top(m.owners.before), others: fields.Top(m.owners.others),
		pinned: fields.Top(m.pinned), kept: fields.Top(m.kept),
		replace: m.in.Strategy == Replace || isStatusWithoutOwners,
	}
	walker := merger{
		hasManagedFields: m.owners.hasManagedFields(), hiddenOwners: m.othersOwnMovedFields(),
		partial: m.in.isPartial(), unowned: unowned, knowsDefaults: kinds.IsStable(m.in.apiVersion()),
	}
	merged := without(walker.object(m.sent, m.live, top), m.droppedOwners)
	m.target = m.withResets(merged)
	m.hasResets = m.target != merged
	m.changes = diff(m.live, m.target)
	return walker.ties
}

// appliedAfterWrite returns the fields that a later call may prune: those that we send, and those that
// we applied before and cannot prune yet, because they are pinned or shared.
func (m *objectMerge) appliedAfterWrite() *fieldpath.Set {
	if m.in.Part == NoFields {
		return &fieldpath.Set{}
	}
	sent := m.sentFields
	if m.in.Part == SomeFields && !m.owners.hasManagedFields() {
		sent = m.contributed()
	}
	pinned := fields.Outside(fields.Within(m.owners.before, m.pinned), m.droppedOwners)
	return fields.Join(fields.Join(sent, pinned), m.owners.sharedByUpdate())
}
