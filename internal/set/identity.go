package set

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
)

// This file works out which set a call is about: its id, its finalizer and the name of its inventory.

var configMapKind = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}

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
		return parent, "", fmt.Errorf("Set.Namespace %q is not a valid name of a namespace; correct it", namespace)
	}
	return parent, namespace, nil
}

func idOf(parent *intent.Owner, namespace, manager, name string) inventory.ID {
	if parent == nil {
		return inventory.NewID(inventory.Key{Namespace: namespace}, manager, name)
	}
	return inventory.NewID(inventory.KeyOf(parent.Identity), manager, name)
}

// takesOver reports whether the call's WithTakeOver names a set for which the test holds. Its parent
// may be nil.
func (p *pass) takesOver(test func(id inventory.ID, parent *intent.Owner) bool) bool {
	return slices.ContainsFunc(p.spec.TakeOver, func(name Name) bool {
		// A fault in the name is reported with each member.
		parent, namespace, err := p.resolve(name)
		return err == nil && test(idOf(parent, namespace, p.manager, name.Name), parent)
	})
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
		return fmt.Errorf("Set.Finalizer with Set.Name gives %q, which is not a valid finalizer; "+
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

func (p *pass) name() string {
	name := "set"
	if given := p.spec.Name.Name; given != "" {
		name += fmt.Sprintf(" %q", given)
	}
	if p.parent != nil {
		name += " of " + Describe(p.parent.Identity)
	}
	return name
}
