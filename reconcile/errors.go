package reconcile

import (
	"errors"
	"fmt"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/terminal"
)

// ErrNotControlled is wrapped by the error of a call with [WithOwner] whose live object is not that
// owner's. For Apply that is an object which another owner controls, or which nothing shows to be yours
// (see [WithAdopt]). For Delete it is any object that the owner does not control.
var ErrNotControlled = intent.ErrNotControlled

// Conflict is a field that a write would change or remove, and another manager that owns it.
type Conflict struct {
	// Path is the field, as merge.ParsePath reads it.
	Path    string
	Manager string
}

// ConflictError is a write that the policy [Fail] stopped, or an [Applier.ApplyFields] that would have
// overwritten another manager's atomic list or map.
type ConflictError struct {
	// Conflicts are sorted by path. A field with two managers stands twice.
	Conflicts []Conflict
}

func (e *ConflictError) Error() string {
	var internal converge.ConflictError
	for _, c := range e.Conflicts {
		internal.Conflicts = append(internal.Conflicts, engine.Conflict{Path: c.Path, Manager: c.Manager})
	}
	return internal.Error()
}

// ImmutableError means that the manifest is valid, but changes a field that no update may change.
// It wraps the server's refusal.
//
// Dropping clusterIP: None from a Service counts too, although the server would accept that update and keep
// the field. A refusal that is about metadata does not count, unless it names one annotation, such as a Pod's
// AppArmor profile.
//
// With the directive recreate, you still get this error if the object must stay:
//
//   - It holds data. For a StatefulSet whose claims are deleted with it, use recreate: keep-dependents.
//   - The new object cannot be checked beside the old one, because a ResourceQuota is used up, or because a
//     Service names its own live nodePort.
//   - Another Service has the new clusterIP, which a dry run does not notice.
//   - The values to carry over cannot be stored.
//   - The object grows past 1 MiB, which etcd might not store.
type ImmutableError struct {
	// Fields are the fields that the server refused to change, in its own notation.
	Fields []string

	refusal error
	wayOut  string
}

func (e *ImmutableError) Error() string {
	return (&converge.ImmutableError{Fields: e.Fields, Refusal: e.refusal, WayOut: e.wayOut}).Error()
}

// Unwrap returns the server's refusal.
func (e *ImmutableError) Unwrap() error { return e.refusal }

// IsTerminal reports whether err is a fault in the input alone, so that trying the same input again
// cannot help. Joined errors are terminal only if each of them is.
//
// Conflicts, immutable fields, failed expressions, unknown kinds and admission denials are not
// terminal, because a change in the cluster can mend each of them.
//
// For the same reason, these are not terminal either: a field or an enum value that a custom kind lacks,
// since its CRD may be upgraded; a Service's port, address or IP family that the cluster cannot give; an
// invalid object that has overrides, or that clashes with a live value; an owner that is absent; a misspelt
// path; and a record that cannot be read. A record that is too large is terminal only on create.
func IsTerminal(err error) bool { return terminal.Is(err) }

// errorAbout gives an error its public type, and puts the object's name in front. Nil stays nil.
func errorAbout(ref Ref, err error) error {
	switch internal := err.(type) { //nolint:errorlint // These two are never wrapped.
	case nil:
		return nil
	case *converge.ImmutableError:
		err = &ImmutableError{Fields: internal.Fields, refusal: internal.Refusal, wayOut: internal.WayOut}
	case *converge.ConflictError:
		public := &ConflictError{}
		for _, c := range internal.Conflicts {
			public.Conflicts = append(public.Conflicts, Conflict{Path: c.Path, Manager: c.Manager})
		}
		err = public
	}
	return &objectError{ref.String(), err}
}

// objectError names the object, or the set, in front of every error that a call returns.
type objectError struct {
	name  string
	cause error
}

func (e *objectError) Error() string { return e.name + ": " + printable.String(e.cause.Error()) }
func (e *objectError) Unwrap() error { return e.cause }

// setErrors is like errors.Join, with a text of bounded length.
type setErrors []error

func (e setErrors) Error() string {
	const most = 10
	text := errors.Join(e[:min(len(e), most)]...).Error()
	if len(e) > most {
		text += fmt.Sprintf("\nand %d more errors", len(e)-most)
	}
	return text
}

func (e setErrors) Unwrap() []error { return e }
