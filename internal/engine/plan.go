package engine

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// Plan is what an object should become, and the request that gets it there. It never changes, and
// it shares values with the Input.
type Plan struct {
	Verdict Verdict
	// Request need not be sent if the verdict is Same.
	Request Request
	// HandOver, if not nil, is a patch of managedFields to send to the object itself first, whatever
	// the verdict, because /status cannot change them. Plan again on its reply. If it cannot be sent,
	// Request still holds, but an adoption does not outlast the call.
	HandOver *Request
	// Changes are those that the request is sure to make. A create has none.
	Changes []Change
	// Conflicts are the fields that the request would take from a manager for which Input.Fails holds.
	Conflicts []Conflict
	// Yielded are the fields that were left to their managers.
	Yielded  []Conflict
	Warnings []string

	// Tracked is true if the live object has managedFields.
	Tracked bool
	// SharedAcrossVersions is true if a manager that we fail on or yield to wrote in another API
	// version, where a field may have another path. Only a dry run shows what the request takes from it.
	SharedAcrossVersions bool
	// Removes is true if the request removes something, or overwrites a list or map whole. What
	// the caller knows of the kind must then be up to date.
	Removes bool
	// RemovedIntegers are the integers under spec that the request removes. One may be a replica count.
	RemovedIntegers []string
	// UnknownLists are the lists that the request overwrites though they may hold another manager's
	// items, because neither a schema nor managedFields say whether they have keys.
	UnknownLists []string
	// OnlyOwnValuesDiffer is true if all that surely differs is values that our manager owns.
	// Admission may have rewritten those, so a dry run can tell whether a write changes anything.
	OnlyOwnValuesDiffer bool
	// AwaitsOthers is true if a field that we dropped stays only because another manager owns it.
	// A change of managedFields alone can then make a prune due.
	AwaitsOthers bool

	merged *merged
}

// Compute plans the write of one object.
func Compute(in Input) (*Plan, error) {
	m, err := mergeObject(in)
	if err != nil {
		return nil, err
	}
	return m.plan()
}

func (o *merged) plan() (*Plan, error) {
	request, err := o.request(o.in.GoneVersions)
	if err != nil && o.Verdict != Same {
		return nil, err
	}
	p := &Plan{Verdict: o.Verdict, Request: request, Yielded: o.Yielded, Tracked: o.owners.tracked(), merged: o}
	if o.live == nil {
		return p, nil
	}
	if p.HandOver, err = o.handOver(); err != nil {
		return nil, err
	}
	p.Changes = o.Changes(nil)
	p.Conflicts = o.Conflicts(nil, o.in.fails)
	p.SharedAcrossVersions = o.SharedAcrossVersions(o.in.respects)
	p.AwaitsOthers = !o.owners.before.Difference(o.sentFields).Intersection(o.owners.others).Empty()
	p.OnlyOwnValuesDiffer = len(p.Changes) > 0 && o.applied != nil && !o.recordIsStale()
	for _, c := range o.changes {
		p.Removes = p.Removes || c.to == nil || c.overwritesWhole()
		p.RemovedIntegers = append(p.RemovedIntegers, removedIntegers(c)...)
		if o.overwritesUnknownList(c) {
			p.UnknownLists = append(p.UnknownLists, objpath.Of(c.path).String())
		}
		if o.isCertain(c) && (c.to == nil || !o.owners.holds(c.path)) {
			p.OnlyOwnValuesDiffer = false
		}
	}
	return p, nil
}

// overwritesWhole reports whether a change replaces a list or map as one value.
func (c change) overwritesWhole() bool {
	switch valueOf(c.from).(type) {
	case []any, map[string]any:
		return !c.reordered
	default:
		return false
	}
}

func removedIntegers(c change) []string {
	path := objpath.Of(c.path)
	names, isPlain := path.Fields()
	_, isInteger := valueOf(c.from).(int64)
	if !isPlain || names[0] != "spec" || !isInteger || c.to != nil || c.from.IsItem() {
		return nil
	}
	return []string{path.String()}
}

func (o *merged) overwritesUnknownList(c change) bool {
	items, _ := valueOf(c.from).([]any)
	if len(items) == 0 || c.reordered || c.from.Type.Kind != shape.Any || c.from.Type.Nullable || o.in.Strategy == Replace {
		return false
	}
	// An entry that owns the list as one value shows that it is atomic.
	if fields.Touches(fields.Held(o.owners.entries), c.path) && fields.At(fields.Held(o.owners.entries), c.path).Member {
		return false
	}
	wanted, _ := valueOf(c.to).([]any)
	return slices.ContainsFunc(items, func(item any) bool {
		return !slices.ContainsFunc(wanted, func(w any) bool { return jsonval.Equal(w, item) })
	})
}

// Target returns the object as the request is predicted to leave it.
func (p *Plan) Target() map[string]any {
	// A record that cannot be encoded has failed Compute, if the request needs one.
	target, _ := p.merged.Object()
	return target
}

// Review is what a request really changed, or in a dry run would change.
type Review struct {
	// Alters is false if the request leaves the object as it is.
	Alters    bool
	Changes   []Change
	Conflicts []Conflict
	Warnings  []string
}

// Review compares the server's reply to the request, or to its dry run, with the live object.
func (p *Plan) Review(reply map[string]any) Review {
	o := p.merged
	if o.live == nil {
		return Review{Alters: true}
	}
	r := Review{Alters: o.Alters(p.Request, reply), Changes: o.Changes(reply), Conflicts: o.Conflicts(reply, o.in.fails)}
	// A field that is known only by another version's path cannot be yielded, so that is a conflict too.
	if len(r.Conflicts) == 0 && p.SharedAcrossVersions {
		r.Conflicts = o.ConflictsAcrossVersions(reply, o.in.respects)
	}
	return r
}

// Successor returns the desired object for creating it anew.
func (p *Plan) Successor() map[string]any { return p.merged.Successor() }

// AlreadyAs returns the changes that would be none in effect.
func (p *Plan) AlreadyAs(admitted map[string]any) []fieldpath.Path {
	return p.merged.AlreadyAs(admitted)
}

// LacksDropped reports whether the live object lacks our record, or a field that we dropped.
func (p *Plan) LacksDropped() bool { return p.merged.LacksDropped() }

// InventsApplied reports whether the live object shows a field of ours that nobody owns.
func (p *Plan) InventsApplied() bool { return p.merged.InventsApplied() }

// LacksManaged reports whether the live object lacks a field that some manager owns.
func (p *Plan) LacksManaged() bool { return p.merged.LacksManaged() }
