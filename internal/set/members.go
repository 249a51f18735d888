package set

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/terminal"
)

// member is one object of the set during a pass. While its stage runs, one goroutine has it.
type member struct {
	object intent.Object
	draft  *intent.Draft
	intent *intent.Intent
	entry  inventory.Entry
	// takeOver has the sets from which it may be taken.
	takeOver []inventory.ID

	// resource is zero if discovery did not have its kind.
	resource catalog.Resource
	// outOfReach says why it cannot be read as the pass starts: its kind is not served, or we may not.
	outOfReach error
	// isListable is false if we may not read it, or if neither discovery nor a CRD in the set tells its
	// scope. It then gets no entry, and is not written.
	isListable bool
	// namespace and definition are its Namespace and its CRD, if those are members too.
	namespace, definition *member

	// isDecided is true once the entry has its directives after the overrides.
	isDecided bool
	// isApplied is true once the live object is as the member's directives allow it to be.
	isApplied bool
	result    MemberResult
}

// errInvalidMembers ends a pass whose members have their own errors.
var errInvalidMembers = &halt{message: "a member is invalid"}

// prepareMembers checks all that can be checked before the first write. Each step passes over the
// members that an earlier one has refused, so that one call reports them all.
func (p *pass) prepareMembers(ctx context.Context) error {
	p.placeMembers(ctx)
	p.placeByDefinitions()
	p.checkMembers()
	p.linkMembers()
	if !p.allMembers((*member).isValid) {
		return errInvalidMembers
	}
	return p.checkOwner(ctx)
}

func (m *member) isValid() bool { return m.result.Err == nil }

func (p *pass) validMembers(yield func(*member) bool) {
	for i := range p.members {
		if m := &p.members[i]; m.isValid() && !yield(m) {
			return
		}
	}
}

const notItsTurn = "its turn has not come"

// parseMembers needs no server. Each member starts as Blocked.
func (p *pass) parseMembers() {
	var parent intent.Identity
	if p.parent != nil {
		parent = p.parent.Identity
	}
	ties := &intent.Member{
		Marker: func(id intent.Identity) string {
			return inventory.NewMarker(p.id, parent, inventory.KeyOf(id)).String()
		},
		SetID: string(p.id) + parent.Kind.Version, Parent: p.parent,
	}
	p.members = make([]member, len(p.spec.Members))
	for i, given := range p.spec.Members {
		m, opts := &p.members[i], *given.Options
		if opts.Member = ties; opts.Namespace == "" {
			opts.Namespace = p.namespace
		}
		if opts.Parent == nil && p.parent != nil {
			opts.Parent = &p.spec.Parent
		}
		var takeOverErr, err error
		if len(given.TakeOver) > 0 {
			opts.Member, takeOverErr = p.takingOver(m, *ties, given.TakeOver)
		}
		m.object = given.Object
		m.draft, err = p.converger.Config.Parse(given.Object, intent.Apply, opts)
		m.result.Outcome.Identity, m.result.State, m.result.Message = m.draft.Identity(), Blocked, notItsTurn
		if err != nil && m.draft.Identity().Name == "" {
			err = fmt.Errorf("as number %d in the order of Add: %w", i+1, err)
		}
		for _, fault := range []error{err, takeOverErr, given.Fault} {
			if fault != nil {
				m.result.fail(terminal.Mark(fault))
			}
		}
	}
}

func (p *pass) takingOver(m *member, ties intent.Member, from []Name) (*intent.Member, error) {
	for _, name := range from {
		parent, namespace, err := p.resolve(name)
		if err != nil {
			return &ties, fmt.Errorf("WithTakeOver: %w", err)
		}
		if idOf(parent, namespace, p.manager, name.Name) == p.id {
			// The set names itself to allow a move, which changes nothing about its members.
			continue
		}
		for _, manager := range append([]string{p.manager}, p.spec.Options.Adopt...) {
			m.takeOver = append(m.takeOver, idOf(parent, namespace, manager, name.Name))
		}
		if parent != nil {
			ties.FormerOwners = append(ties.FormerOwners, parent)
		}
	}
	return &ties, nil
}

// placeMembers asks discovery for each member's scope. A kind that is not served yet fails its
// members only at their turn, since an earlier member may install it.
func (p *pass) placeMembers(ctx context.Context) {
	notServed := map[schema.GroupVersionKind]error{}
	for m := range p.validMembers {
		kind := m.draft.Identity().Kind
		if m.outOfReach = notServed[kind]; m.outOfReach != nil {
			continue
		}
		var err error
		switch m.intent, m.resource, err = p.converger.Place(ctx, m.draft); {
		case m.intent == nil:
			m.outOfReach, notServed[kind] = err, err
		case err != nil:
			m.result.fail(err)
		case m.resource.Unreadable:
			m.result.fail(terminal.Errorf("the server reads no objects of its kind, so it cannot be a member; leave it out, and create it with a client"))
		default:
			m.isListable = true
		}
	}
}
