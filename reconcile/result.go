package reconcile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/merge"
)

// Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// String returns the kind and the name, as in "Deployment shop/web".
func (r Ref) String() string {
	name := r.Name
	if r.Namespace != "" {
		name = r.Namespace + "/" + name
	}
	if r.Kind == "" {
		r.Kind = "object"
	}
	return printable.String(strings.TrimSpace(r.Kind + " " + name))
}

// Action is what a call did, or what Plan foretells.
type Action string

const (
	// Created means that there was no live object.
	Created Action = "created"
	// Updated means that the object was written. It has no Changes if only ownership changed.
	Updated Action = "updated"
	// Recreated means that the object was deleted and created again.
	Recreated Action = "recreated"
	// Deleted means that the object was deleted. Finalizers may still hold it. From Apply it is
	// the first half of a recreate, which a later call completes.
	Deleted Action = "deleted"
	// Unchanged means that the object already was as desired.
	Unchanged Action = "unchanged"
	// Skipped means that a directive, or the object's deletion, ruled out converging it.
	Skipped Action = "skipped"
)

// Result says what a call did and why. Beside an error it holds what was known by then, and an
// Action only if that much was done.
type Result struct {
	Ref    Ref    `json:"ref"`
	Action Action `json:"action,omitempty"`
	// Strategy is the one that was decided on. It is empty for a skip and for Delete.
	Strategy annotations.Strategy `json:"strategy,omitempty"`
	// Reason says why this strategy, or why the object was skipped. Its wording may change.
	Reason string `json:"reason,omitempty"`
	// Changes lists what an update or a recreate changed.
	Changes  []merge.Change `json:"changes,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	// RequeueAfter is when to call again: the reconcile-interval, or sooner while a deletion is
	// under way. It is zero if there is no need.
	RequeueAfter time.Duration `json:"requeueAfter,omitempty"`
	// Object is the live object after the call, or nil if there is none. From Plan it is the one
	// that the write would give. It holds a Secret's values, so it is never printed or marshalled.
	Object *unstructured.Unstructured `json:"-" yaml:"-"`
}

// String returns one line, such as "Deployment shop/web updated (ssa)".
func (r Result) String() string {
	text := strings.TrimSpace(r.Ref.String() + " " + string(r.Action))
	if r.Strategy != "" {
		text += " (" + string(r.Strategy) + ")"
	}
	return text
}

// Into overwrites obj, typed or unstructured, with a copy of the live object.
func (r Result) Into(obj Object) error {
	if err := r.into(obj); err != nil {
		return fmt.Errorf("%s: %w", r.Ref, err)
	}
	return nil
}

func (r Result) into(obj Object) error {
	if r.Object == nil {
		return errors.New("there is no live object; check the Action first")
	}
	if isNil(obj) || reflect.TypeOf(obj).Kind() != reflect.Pointer {
		return errors.New("there is nothing to copy it into; pass a pointer to an object")
	}
	if u, ok := obj.(runtime.Unstructured); ok {
		u.SetUnstructuredContent(jsonval.Copy(r.Object.Object))
		return nil
	}
	// A Service would decode into a Deployment without complaint.
	if known, _, _ := scheme.Scheme.ObjectKinds(obj); len(known) == 1 && known[0] != r.Object.GroupVersionKind() {
		return fmt.Errorf("it does not fit a %T; pass an object of its own kind and version", obj)
	}
	reflect.ValueOf(obj).Elem().SetZero()
	// The cause may quote a value.
	if runtime.DefaultUnstructuredConverter.FromUnstructured(jsonval.Copy(r.Object.Object), obj) != nil {
		return fmt.Errorf("its fields do not fit a %T; pass a type that matches the kind's schema", obj)
	}
	return nil
}
