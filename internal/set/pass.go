package set

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/observe"
	"github.com/kconverge/kconverge/internal/terminal"
)

var configMapKind = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}

// pass is one call on one set.
type pass struct {
	sets      *Sets
	converger *converge.Converger
	spec      Spec

	manager string
	id      inventory.ID
	// earlierIDs are the set's ids under the managers that it adopts.
	earlierIDs []inventory.ID
	// returnedIDs are those of them that were adopted, and have an inventory again after a rollback.
	returnedIDs []inventory.ID
	// parent and owner are nil if there is none.
	parent, owner *intent.Owner
	// namespace is the inventory's, and finalizer is as it is stored.
	namespace, finalizer string
	// movedFrom has the other namespaces in which this pass has found the set's inventory.
	movedFrom []string
	// isAway is true while a teardown empties the inventory in one of those.
	isAway bool

	members []member
	byKey   map[inventory.Key]*member
	removed []MemberResult
	// tearingDown is true if all members are to go, and finished once nothing is left to do.
	tearingDown, finished bool
	// callOrphans is true if the call asks to release former members instead of deleting them.
	// parentOrphans is true if the parent does, which counts only for those with no strategy of their own.
	callOrphans, parentOrphans bool

	// mu guards the rest, which the members of one stage may need at the same time.
	mu     sync.Mutex
	stored stored
	// liveParent is nil until the parent has been read from the server.
	liveParent *observe.Snapshot
	// ownerIsChecked is true once an owner other than the parent has been looked for there.
	ownerIsChecked bool
	// stopped is why no further member may be created, claimed or deleted.
	stopped error
}

// newPass checks all of the set but its members. Every error is terminal.
func (s *Sets) newPass(spec Spec) (*pass, error) {
	p := &pass{sets: s, converger: s.Converger, spec: spec}
	return p, terminal.Mark(p.identify())
}

func (p *pass) identify() (err error) {
	config, spec := p.converger.Config, &p.spec
	if p.manager, err = config.ManagerFor(intent.Apply, spec.Options); err != nil {
		return err
	}
	if p.parent, p.namespace, err = p.resolve(spec.Name); err != nil {
		return err
	}
	p.id = idOf(p.parent, p.namespace, p.manager, spec.Name.Name)
	for _, earlier := range spec.Options.Adopt {
		if earlier != p.manager {
			p.earlierIDs = append(p.earlierIDs, idOf(p.parent, p.namespace, earlier, spec.Name.Name))
		}
	}
	if spec.Options.Owner != nil {
		if p.owner, err = config.OwnerOf(*spec.Options.Owner); err != nil {
			return err
		}
	}
	if spec.Prune < PruneWhenReady || spec.Prune > PruneNever {
		return fmt.Errorf("Set.Prune is %d; use PruneWhenReady, PruneWhenApplied, PruneFirst or PruneNever", spec.Prune)
	}
	if len(spec.Labels) > 0 {
		if faults := validation.ValidateLabels(spec.Labels, field.NewPath("Set", "Labels")); len(faults) > 0 {
			return fmt.Errorf("%w; correct the label", faults[0])
		}
	}
	return p.nameFinalizer()
}

// resolve returns a set's parent, and the namespace of its inventory.
func (p *pass) resolve(name Name) (parent *intent.Owner, namespace string, err error) {
	namespace = name.Namespace
	switch {
	case name.Parent != nil:
		id, err := intent.Identify(name.Parent, "", p.converger.Config.Scheme)
		if err != nil {
			return nil, "", fmt.Errorf("Set.Parent: %w", err)
		}
		parent, namespace = &intent.Owner{Identity: id, UID: name.Parent.GetUID()}, cmp.Or(namespace, id.Namespace)
	case strings.TrimSpace(name.Name) == "":
		return nil, "", errors.New("it has neither a parent nor a name; set Set.Parent or Set.Name")
	}
	if namespace = cmp.Or(namespace, p.spec.Options.Namespace); namespace == "" {
		return parent, "", errors.New("it has no namespace for its inventory; set Set.Namespace")
	}
	if faults := utilvalidation.IsDNS1123Label(namespace); len(faults) > 0 {
		return parent, "", fmt.Errorf("Set.Namespace %q is no valid name of a namespace; correct it", namespace)
	}
	return parent, namespace, nil
}

func idOf(parent *intent.Owner, namespace, manager, name string) inventory.ID {
	if parent == nil {
		return inventory.NewID(inventory.Key{Namespace: namespace}, manager, name)
	}
	return inventory.NewID(inventory.KeyOf(parent.Identity), manager, name)
}

// nameFinalizer adds the set's name, so that one parent's sets do not remove each other's finalizer.
func (p *pass) nameFinalizer() error {
	if p.finalizer = p.spec.Finalizer; p.finalizer == "" {
		return nil
	}
	if p.parent == nil {
		return errors.New("Set.Finalizer needs a parent to hold; set Set.Parent, or leave the finalizer out")
	}
	if name := p.spec.Name.Name; name != "" {
		p.finalizer += "-" + name
	}
	if !strings.Contains(p.spec.Finalizer, "/") || len(utilvalidation.IsQualifiedName(p.finalizer)) > 0 {
		return fmt.Errorf("Set.Finalizer with Set.Name gives %q, which is no valid finalizer; "+
			"write one such as example.com/cleanup, with at most 63 letters, digits, dashes or dots after the slash", p.finalizer)
	}
	return nil
}

// inventoryOf names the ConfigMap of this set, or of the same set under an earlier manager.
func (p *pass) inventoryOf(id inventory.ID) intent.Identity {
	return p.inventoryAt(place{p.namespace, id})
}

// place tells one inventory from another.
type place struct {
	namespace string
	id        inventory.ID
}

func (p *pass) inventoryAt(at place) intent.Identity {
	var parent string
	if p.parent != nil {
		parent = p.parent.Name
	}
	return intent.Identity{Kind: configMapKind, Namespace: at.namespace, Name: at.id.ConfigMapName(parent, p.spec.Name.Name)}
}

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

func (p *pass) options() converge.Options { return converge.Options{DryRun: p.spec.DryRun} }

func (p *pass) draftOf(id intent.Identity) *intent.Draft {
	return p.converger.Config.Named(id, p.manager)
}
