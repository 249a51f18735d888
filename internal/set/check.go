package set

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/terminal"
)

// checkSettings checks the fields of a set that have no part in its identity.
func (s *Spec) checkSettings() error {
	if s.Prune < PruneWhenReady || s.Prune > PruneNever {
		return fmt.Errorf("Set.Prune is %d; use PruneWhenReady, PruneWhenApplied, PruneFirst or PruneNever", s.Prune)
	}
	// A misspelt kind would show only when its members are released, which cannot be taken back.
	for i, kind := range s.AllowDelete {
		if kind.Kind == "" {
			return fmt.Errorf(`Set.AllowDelete[%d] has no kind; write it as in schema.GroupKind{Kind: "PersistentVolumeClaim"}`, i)
		}
		if meant, isMisspelt := kinds.MisspeltDataKind(kind); isMisspelt {
			return fmt.Errorf("Set.AllowDelete[%d] names no kind that holds data; write schema.GroupKind{Group: %q, Kind: %q}", i, meant.Group, meant.Kind)
		}
	}
	return nil
}

// checkLabels is no part of checkSettings, because a label may come from a user's resource, and must
// not hold up its teardown.
func (s *Spec) checkLabels() error {
	if len(s.Labels) == 0 {
		return nil
	}
	if faults := validation.ValidateLabels(s.Labels, field.NewPath("Set", "Labels")); len(faults) > 0 {
		return terminal.Errorf("%w; correct the label", slices.MinFunc(faults, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) }))
	}
	return nil
}

// checkMembers gives each member its entry, and refuses those that cannot be members.
func (p *pass) checkMembers() {
	p.byKey = make(map[inventory.Key]*member, len(p.members))
	ownInventory := inventory.KeyOf(p.inventoryOf(p.id))
	for m := range p.validMembers {
		in := m.intent
		m.result.Outcome.Identity = in.Identity
		m.entry = inventory.Entry{Key: inventory.KeyOf(in.Identity), Version: in.Kind.Version, Deletion: inventory.Deletion{
			DeletionGroup: in.Readiness.DeletionGroup, Strategy: in.Directives.DeletionStrategy, Paused: in.Directives.DisableReconciliation,
			OwnStrategy: in.HasOwnDeletionStrategy && in.Directives.DeletionStrategy != annotations.Orphan,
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
	if p.owner != nil && p.finalizer == "" && m.isListable {
		return p.checkIsCollected(m)
	}
	return nil
}

// checkIsCollected refuses a member that should go with the owner, but that the garbage collector will
// not delete. Without a finalizer, nothing else would.
func (p *pass) checkIsCollected(m *member) error {
	in, kind := m.intent, m.entry.GroupKind()
	mayBeOwned, mayDeleteData := p.owner.CheckMayOwn(in.Identity) == nil, slices.Contains(p.spec.AllowDelete, kind)
	if (mayBeOwned && !mayDeleteData) || in.Directives.DeletionStrategy == annotations.Orphan {
		return nil
	}
	const wayOut = "set Set.Finalizer (and Set.Parent), so that the set deletes it"
	switch holdsData := in.HoldsData(); {
	case holdsData && mayDeleteData:
		return errors.New("it holds data, so it gets no owner reference and would outlive the owner; " + wayOut)
	case !holdsData && !mayBeOwned:
		return errors.New("it cannot have a reference to this owner, and would outlive it; " + wayOut)
	default:
		return nil
	}
}

// checkOwner is checkIsCollected for the inventory. It also refuses an owner that was never stored, and
// halts for one that waits for its dependents to go.
func (p *pass) checkOwner(ctx context.Context) error {
	if p.owner == nil {
		return nil
	}
	if owner := *p.spec.Options.Owner; owner.GetDeletionTimestamp() != nil && slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents) {
		return errOwnerGone
	}
	if !p.ownsInventory() && p.finalizer == "" {
		return terminal.Errorf("its inventory is in the namespace %q, where it cannot have a reference to this owner and would outlive it; "+
			"set Set.Finalizer (and Set.Parent), or leave Set.Namespace out", p.namespace)
	}
	at := p.inventoryOf(p.id)
	return p.converger.CheckOwnerIsStored(ctx, p.owner, cluster.Address{Kind: at.Kind, Resource: "configmaps", Namespace: at.Namespace})
}
