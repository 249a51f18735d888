package reconcile

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
)

func (c *call) readOwner() (err error) {
	if c.owner == nil {
		return nil
	}
	if c.ownerKind, err = c.checkOwner(*c.owner); err != nil {
		return fmt.Errorf("WithOwner: %w", err)
	}
	c.ownerUID = string((*c.owner).GetUID())
	return nil
}

// addOwner puts WithOwner's controller reference into the manifest.
func (c *call) addOwner() error {
	if c.owner == nil {
		return nil
	}
	if other := controllerOf(c.manifest); other != nil && !c.isOwner(other) {
		return fmt.Errorf("WithOwner: the manifest already names the controller %s; remove one of the two", describeOwner(other))
	}
	meta := jsonval.Map(c.manifest, "metadata")
	refs, isList := meta["ownerReferences"].([]any)
	if !isList && meta["ownerReferences"] != nil {
		return errors.New("`metadata.ownerReferences` must be a list; correct it")
	}
	meta["ownerReferences"] = append(slices.DeleteFunc(refs, c.isOwner), map[string]any{
		"apiVersion": c.ownerKind.GroupVersion().String(), "kind": c.ownerKind.Kind, "name": (*c.owner).GetName(), "uid": c.ownerUID,
		"controller": true, "blockOwnerDeletion": true,
	})
	return nil
}

// checkOwner refuses references that the server would store and the garbage collector then act on.
func (c *call) checkOwner(owner Object) (gvk schema.GroupVersionKind, err error) {
	if isNil(owner) {
		return gvk, errors.New("the owner is nil; pass an object, or leave the option out")
	}
	if gvk, err = kindOf(owner, c.opts.Scheme); err != nil {
		return gvk, err
	}
	ref := c.result.Ref
	switch ns := owner.GetNamespace(); {
	case owner.GetUID() == "" || owner.GetName() == "":
		return gvk, errors.New("the owner has no uid or no name; pass it as it was read from the cluster")
	case ns != "" && ref.Namespace == "":
		return gvk, errors.New("a namespaced owner cannot own a cluster-scoped object; delete it from a finalizer instead")
	case ns != "" && ns != ref.Namespace:
		return gvk, fmt.Errorf("an owner in the namespace %q cannot own an object in another; move it, or delete it from a finalizer instead", ns)
	case gvk.GroupKind() == c.gvk.GroupKind() && ns == ref.Namespace && owner.GetName() == ref.Name:
		return gvk, errors.New("an object cannot own itself; leave the option out")
	}
	return gvk, nil
}

func (c *call) isOwner(reference any) bool {
	fields, _ := reference.(map[string]any)
	return c.ownerUID != "" && fields["uid"] == c.ownerUID
}

// checkController refuses a live object that another owner controls.
func (a *attempt) checkController() error {
	if other := controllerOf(a.live.object); a.ownerUID != "" && other != nil && !a.isOwner(other) {
		return fmt.Errorf("%w: it is controlled by %s; use another name, or remove that owner reference", ErrNotControlled, describeOwner(other))
	}
	return nil
}

func controllerOf(obj map[string]any) map[string]any {
	refs, _ := jsonval.Get(obj, "metadata", "ownerReferences").([]any)
	for _, ref := range refs {
		if fields, _ := ref.(map[string]any); fields["controller"] == true {
			return fields
		}
	}
	return nil
}

func describeOwner(ref map[string]any) string {
	return fmt.Sprintf("%s %q (uid %s)", jsonval.String(ref, "kind"), jsonval.String(ref, "name"), jsonval.String(ref, "uid"))
}
