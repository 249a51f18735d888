package intent

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/printable"
)

// Owner is the object that WithOwner names.
type Owner struct {
	Identity
	// UID is empty for an object of a fake client, which gives none.
	UID types.UID
}

// ErrOwnerNotStored is for an owner that was built, and not read from the cluster.
var ErrOwnerNotStored = errors.New("WithOwner: the owner has no uid or no name; pass it as it was read from the cluster")

// ErrNotControlled is for a live object that is not the given owner's.
var ErrNotControlled = errors.New("the owner does not control it")

// ErrControlledBy is for a live object that has another controller.
func ErrControlledBy(controller metav1.OwnerReference) error {
	return fmt.Errorf("%w: it is controlled by %s; use another name, or remove that owner reference", ErrNotControlled, DescribeReference(controller))
}

// ErrNotInCluster is for an owner whose uid the server does not have.
func (o *Owner) ErrNotInCluster() error {
	return fmt.Errorf("its owner %s (uid %s) is not in this cluster, so the garbage collector would delete it; "+
		"read the owner again, or leave the owner out if it is in another cluster", o, o.UID)
}

// OwnerOf identifies an owner.
func (c *Config) OwnerOf(obj Object) (*Owner, error) {
	if IsNil(obj) {
		return nil, errors.New("WithOwner: the owner is nil; pass an object, or leave the option out")
	}
	kind, err := KindOf(obj, c.Scheme)
	if err != nil {
		return nil, fmt.Errorf("WithOwner: %w", err)
	}
	if obj.GetName() == "" {
		return nil, ErrOwnerNotStored
	}
	return &Owner{Identity: Identity{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}, UID: obj.GetUID()}, nil
}

// String names the owner, for messages.
func (o *Owner) String() string { return printable.Object(o.Kind.Kind, "", o.Name) }

// CheckMayOwn refuses a reference that the server would store, but that the garbage collector
// cannot follow. It would then delete the dependent, or never collect it.
// See https://kubernetes.io/docs/concepts/architecture/garbage-collection/#owners-dependents
func (o *Owner) CheckMayOwn(dependent Identity) error {
	isNamespaced := o.Namespace != ""
	switch {
	case isNamespaced && dependent.Namespace == "":
		return errors.New("a namespaced owner cannot own a cluster-scoped object; delete it from a finalizer instead")
	case isNamespaced && dependent.Namespace != o.Namespace:
		return fmt.Errorf("an owner in the namespace %q cannot own an object in another; move it, or delete it from a finalizer instead", o.Namespace)
	case o.Kind.GroupKind() == dependent.Kind.GroupKind() && o.Namespace == dependent.Namespace && o.Name == dependent.Name:
		return errors.New("an object cannot own itself; leave the option out")
	default:
		return nil
	}
}

// Is reports whether a reference points to the owner. A nil Owner is nobody.
func (o *Owner) Is(ref metav1.OwnerReference) bool {
	if o == nil || ref.UID != o.UID {
		return false
	}
	// Two empty uids say nothing, so there the name decides.
	return o.UID != "" || o.IsNamedBy(ref)
}

// IsNamedBy reports whether a reference has the object's group, kind and name, whatever its uid.
func (id Identity) IsNamedBy(ref metav1.OwnerReference) bool {
	return ref.Name == id.Name && schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == id.Kind.GroupKind()
}

// ControllerReference returns the reference that makes the owner an object's controller.
func (o *Owner) ControllerReference() metav1.OwnerReference {
	return *metav1.NewControllerRef(&metav1.ObjectMeta{Name: o.Name, UID: o.UID}, o.Kind)
}

// controllerReference is ControllerReference as JSON values.
func (o *Owner) controllerReference() map[string]any {
	return map[string]any{
		"apiVersion": o.Kind.GroupVersion().String(), "kind": o.Kind.Kind, "name": o.Name, "uid": string(o.UID),
		"controller": true, "blockOwnerDeletion": true,
	}
}

// Reference reads an item of ownerReferences, as far as it is well-formed.
func Reference(item any) metav1.OwnerReference {
	fields, _ := item.(map[string]any)
	controller := fields["controller"] == true
	return metav1.OwnerReference{
		APIVersion: jsonval.String(fields, "apiVersion"), Kind: jsonval.String(fields, "kind"),
		Name: jsonval.String(fields, "name"), UID: types.UID(jsonval.String(fields, "uid")), Controller: &controller,
	}
}

// DescribeReference names the owner that a reference points to, for messages.
func DescribeReference(ref metav1.OwnerReference) string {
	return fmt.Sprintf("%s %q (uid %s)", ref.Kind, ref.Name, ref.UID)
}

// HasNameOf reports whether a reference on an object in a namespace points to the owner, or to an
// earlier object of its name. In another namespace than the owner's, that name is someone else's.
// A nil Owner is nobody.
func (o *Owner) HasNameOf(ref metav1.OwnerReference, namespace string) bool {
	if o == nil {
		return false
	}
	isInReach := o.Namespace == "" || o.Namespace == namespace
	return o.Is(ref) || (isInReach && o.IsNamedBy(ref))
}
