package engine

import "slices"

// Plan is what an object should become, and the request that gets it there. It shares values with the
// Input, and its methods are for one goroutine.
type Plan struct {
	Verdict Verdict
	// Request must not be sent if the verdict is Same.
	Request Request
	// HandOver, if not nil, is a patch of managedFields to send to the object itself first, whatever
	// the verdict, because /status cannot change them. Plan again on its reply. If it cannot be sent,
	// Request is still right, but the adoption lasts only for this call.
	HandOver *Request
	// EarlierVersions are API versions in which we applied fields that the live object does not show.
	// Read it in each, pass the results in Input.LiveIn, and plan again, whatever the verdict.
	// Otherwise such a field may not be pruned, and the plan warns of that.
	EarlierVersions []string
	// Immutable are dropped fields that no update can remove, such as `clusterIP: None`.
	// The server would accept the request and keep them, so do not send it: treat it as refused for
	// changing these immutable fields.
	Immutable []string

	// Changes are those that the request is sure to make. A create has none.
	Changes []Change
	// Conflicts are the fields that the request would take from a manager for which Input.Fails is true,
	// and for SomeFields the atomic values of others that it would overwrite.
	Conflicts []Conflict
	// Yielded are the fields that were left to their managers.
	Yielded  []Conflict
	Warnings []string

	// HasManagedFields is true if the live object has managedFields.
	HasManagedFields bool
	// HasRecord is true if the live object has our manager's record.
	HasRecord bool
	// SharedAcrossVersions is true if a manager that we fail on or yield to wrote in another API
	// version, where a field may have another path. Only a dry run shows what the request takes from it.
	SharedAcrossVersions bool
	// Removes is true if the request removes something, or overwrites a list or map whole. What
	// the caller knows of the kind must then be up to date.
	Removes bool
	// RemovedIntegers are the integers under spec that the request removes. One may be a replica count.
	RemovedIntegers []string
	// UnknownLists are the lists that the request overwrites though they may contain another manager's
	// items, because neither a schema nor managedFields say whether they have keys.
	UnknownLists []string
	// OnlyOwnValuesDiffer is true if all that surely differs is values that our manager owns.
	// Admission may have rewritten those, so a dry run can tell whether a write changes anything.
	OnlyOwnValuesDiffer bool
	// AwaitsOthers is true if a field that we dropped stays only because another manager owns it. A
	// write may then become necessary when nothing but managedFields changes.
	AwaitsOthers bool

	merge *objectMerge
}

// Compute plans the write of one object.
func Compute(in Input) (*Plan, error) {
	if m := asApplied(in); m != nil {
		return &Plan{Verdict: Same, HasManagedFields: true, merge: m}, nil
	}
	return planMerge(in)
}

func planMerge(in Input) (*Plan, error) {
	m, err := mergeKeepingReplicas(in)
	if err != nil {
		return nil, err
	}
	p, err := m.plan(m.verdict())
	if err != nil || m.live == nil {
		return p, err
	}
	p.EarlierVersions, p.Immutable = m.versions.unread, m.needsRecreate()
	p.Warnings = slices.Concat(
		m.warnOfDroppedThatStay(), m.warnOfMismatches(), m.warnOfLost(), m.warnOfUnremovable())
	return p, nil
}

func (m *objectMerge) plan(verdict Verdict) (*Plan, error) {
	request, err := m.request()
	// A record that is too large to store is no error while there is nothing to write.
	if err != nil && verdict != Same {
		return nil, err
	}
	p := &Plan{
		Verdict: verdict, Request: request, Yielded: m.yielded,
		HasManagedFields: m.owners.hasManagedFields(), HasRecord: m.owners.record != nil, merge: m,
	}
	if m.live == nil {
		return p, nil
	}
	if p.HandOver, err = m.handOver(); err != nil {
		return nil, err
	}
	certain := slices.DeleteFunc(slices.Clone(m.changes), func(c change) bool { return !m.isCertain(c) })
	p.Changes = report(m.in.Kind, m.owners, certain)
	p.Conflicts = m.refusedConflicts(m.changes)
	p.SharedAcrossVersions = slices.ContainsFunc(m.owners.entries, m.isRespectedInOtherVersion)
	p.Removes, p.RemovedIntegers, p.UnknownLists = m.removes(), m.removedIntegers(), m.unknownLists()
	p.AwaitsOthers = !m.dropped.Intersection(m.owners.others).Empty()

	removesOrIsNotOurs := func(c change) bool { return c.to == nil || !m.owners.owns(c.path) }
	p.OnlyOwnValuesDiffer = len(p.Changes) > 0 && !slices.ContainsFunc(certain, removesOrIsNotOurs) && !m.bookkeepingIsStale()
	return p, nil
}

// Target returns the object as the request is predicted to leave it.
func (p *Plan) Target() map[string]any {
	// The only error is a record that is too large. Compute has returned it if the request needs a record,
	// so here the object without one is right.
	target, _ := p.merge.targetObject()
	return target
}
