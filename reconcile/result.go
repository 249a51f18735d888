package reconcile

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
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
	return printable.String(printable.Object(r.Kind, r.Namespace, r.Name))
}

// Action is what a call did, or what a dry run would do.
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
	// Skipped means that the object was left as it is, for the cause in Reason: a directive says so,
	// it is terminating, it would gain an owner that is, it has another uid than the one to delete, or a
	// status was based on an old copy.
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
	Changes []merge.Change `json:"changes,omitempty"`
	// Warnings says where the outcome may surprise you. They are logged only with a write, so show them to someone.
	Warnings []string `json:"warnings,omitempty"`
	// RequeueAfter is when to call again: the reconcile-interval, or sooner while a deletion is
	// under way. It is zero if there is no need, as beside a terminal error.
	RequeueAfter time.Duration `json:"requeueAfter,omitempty"`
	// Object is the live object after the call, or nil if there is none. From a dry run it is the one
	// that the write would give. It holds a Secret's values, so it is never printed or marshalled.
	// It is also nil under Options.OmitObject.
	Object *unstructured.Unstructured `json:"-" yaml:"-"`

	// omitted stands in for Object under Options.OmitObject.
	omitted *observe.Snapshot
	// scheme is nil for client-go's.
	scheme *runtime.Scheme
}

// String returns one line, such as "Deployment shop/web updated (ssa)".
func (r Result) String() string {
	text := strings.TrimSpace(r.Ref.String() + " " + string(r.Action))
	if r.Strategy != "" {
		text += " (" + string(r.Strategy) + ")"
	}
	return text
}

func refOf(id intent.Identity) Ref {
	ref := Ref{Kind: id.Kind.Kind, Namespace: id.Namespace, Name: id.Name}
	if !id.Kind.Empty() {
		ref.APIVersion = id.Kind.GroupVersion().String()
	}
	return ref
}

func (a *Applier) resultOf(o converge.Outcome) Result {
	r := Result{
		Ref: refOf(o.Identity), Action: Action(o.Action), Strategy: o.Strategy, Reason: o.Reason,
		Warnings: o.Warnings, RequeueAfter: o.RequeueAfter,
	}
	for _, change := range o.Changes {
		r.Changes = append(r.Changes, merge.Change(change))
	}
	if o.Live == nil {
		return r
	}
	if a.opts.Scheme != scheme.Scheme {
		r.scheme = a.opts.Scheme
	}
	if a.opts.OmitObject {
		r.omitted = o.Live
	} else {
		r.Object = &unstructured.Unstructured{Object: o.Live.Release()}
	}
	return r
}
