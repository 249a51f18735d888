package set

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/catalog"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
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

	// resource is zero, and notServed says why, if discovery did not have its kind.
	resource  catalog.Resource
	notServed error
	// scopeIsKnown is false if neither discovery nor a CRD in the set tells. It cannot be listed then.
	scopeIsKnown bool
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

// prepareMembers checks all that can be checked before the first write.
func (p *pass) prepareMembers(ctx context.Context) error {
	p.byKey = make(map[inventory.Key]*member, len(p.members))
	steps := []func(context.Context){p.placeMembers, p.placeByDefinitions, p.checkMembers, p.linkMembers}
	for _, step := range steps {
		if slices.ContainsFunc(p.members, func(m member) bool { return m.result.Err != nil }) {
			return errInvalidMembers
		}
		step(ctx)
	}
	if slices.ContainsFunc(p.members, func(m member) bool { return m.result.Err != nil }) {
		return errInvalidMembers
	}
	return p.checkOwner(ctx)
}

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
		m.result.Outcome.Identity, m.result.State, m.result.Message = m.draft.Identity(), Blocked, "its turn has not come"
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
		for _, manager := range append([]string{p.manager}, p.spec.Options.Adopt...) {
			m.takeOver = append(m.takeOver, idOf(parent, namespace, manager, name.Name))
		}
		if parent != nil {
			ties.FormerOwners = append(ties.FormerOwners, parent.Identity)
		}
	}
	return &ties, nil
}

// placeMembers asks discovery for each member's scope. A kind that is not served yet fails its
// members only at their turn, since an earlier member may install it.
func (p *pass) placeMembers(ctx context.Context) {
	notServed := map[schema.GroupVersionKind]error{}
	for i := range p.members {
		m := &p.members[i]
		kind := m.draft.Identity().Kind
		if m.notServed = notServed[kind]; m.notServed != nil {
			continue
		}
		var err error
		switch m.intent, m.resource, err = p.converger.Place(ctx, m.draft); {
		case m.intent == nil:
			m.notServed, notServed[kind] = err, err
		case err != nil:
			m.result.fail(err)
		default:
			m.scopeIsKnown = true
		}
	}
}

// checkMembers gives each member its entry, and refuses those that cannot be members.
func (p *pass) checkMembers(context.Context) {
	ownInventory := inventory.KeyOf(p.inventoryOf(p.id))
	for i := range p.members {
		m := &p.members[i]
		in := m.intent
		m.result.Outcome.Identity = in.Identity
		m.entry = inventory.Entry{Key: inventory.KeyOf(in.Identity), Version: in.Kind.Version, Deletion: inventory.Deletion{
			DeletionGroup: in.Readiness.DeletionGroup, Strategy: in.Directives.DeletionStrategy, Paused: in.Directives.DisableReconciliation,
		}}
		var err error
		switch key := m.entry.Key; {
		case p.byKey[key] != nil:
			err = errors.New("it is in the set twice; add it once")
		case p.parent != nil && key == inventory.KeyOf(p.parent.Identity):
			err = errors.New("it is the set's parent, which cannot be a member; write to it with ApplyStatus or ApplyFields")
		case key == ownInventory:
			err = errors.New("it is the set's inventory, which cannot be a member; leave it out")
		default:
			p.byKey[key] = m
			err = p.checkMember(m)
		}
		if err != nil {
			m.result.fail(terminal.Mark(err))
		}
	}
}

func (p *pass) checkMember(m *member) error {
	in := m.intent
	// An intent that once matched has a sound manifest, which a set at rest never needs.
	if !p.converger.Observer.Of(in.Identity).Knows(in) {
		if err := in.CheckMember(); err != nil {
			return err
		}
	}
	if p.owner != nil && p.finalizer == "" && m.scopeIsKnown {
		return p.checkIsCollected(m)
	}
	return nil
}

// checkIsCollected refuses a member that should go with the owner, but that the garbage collector will
// not delete. Without a finalizer, nothing else would.
func (p *pass) checkIsCollected(m *member) error {
	in, kind := m.intent, m.entry.GroupKind()
	whyNoReference := p.owner.CheckMayOwn(in.Identity)
	mayDelete := slices.Contains(p.spec.AllowDelete, kind)
	if (whyNoReference == nil && !mayDelete) || in.Directives.DeletionStrategy == annotations.Orphan {
		return nil
	}
	const wayOut = "set Set.Finalizer (and Set.Parent), so that the set deletes it"
	manifest, err := in.Manifest()
	switch holdsData := kinds.LostOnDelete(kind) != "" || kinds.OwnsData(kind, manifest); {
	case err != nil:
		return err
	case holdsData && mayDelete:
		return errors.New("it holds data, so it gets no owner reference and would outlive the owner; " + wayOut)
	case !holdsData && whyNoReference != nil:
		return errors.New("it cannot have a reference to this owner, and would outlive it; " + wayOut)
	default:
		return nil
	}
}

func (p *pass) checkOwner(ctx context.Context) error {
	if p.owner == nil {
		return nil
	}
	if !p.ownsInventory() && p.finalizer == "" {
		return terminal.Errorf("its inventory is in the namespace %q, where it cannot have a reference to this owner and would outlive it; "+
			"set Set.Finalizer (and Set.Parent), or leave Set.Namespace out", p.namespace)
	}
	at := p.inventoryOf(p.id)
	return p.converger.CheckOwnerIsStored(ctx, p.owner, cluster.Address{Kind: at.Kind, Resource: "configmaps", Namespace: at.Namespace})
}
