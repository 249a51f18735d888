// Package intent turns a caller's object and options into one validated value that says what the
// caller wants. It does no I/O.
//
// There are two steps, because only the server knows whether a kind is namespaced. [Config.Parse]
// checks all that does not depend on that, and [Draft.Place] gives the [Intent].
package intent

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/ready"
)

// Object is a Kubernetes object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// Purpose is what the caller wants done with the object.
type Purpose int

// There is one purpose for each of the Applier's methods on a single object.
const (
	Apply Purpose = iota
	ApplyFields
	ReleaseFields
	ApplyStatus
	Delete
	// Revise is for an object that no manifest describes, such as the inventory of a set.
	Revise
)

// Part returns the part of the object that the purpose writes.
func (p Purpose) Part() engine.Part {
	switch p {
	case ApplyFields:
		return engine.SomeFields
	case ReleaseFields:
		return engine.NoFields
	case ApplyStatus:
		return engine.StatusOnly
	default:
		return engine.WholeObject
	}
}

// Writer is the same for two purposes that write the same fields, so that each undoes the other.
func (p Purpose) Writer() Purpose {
	if p == ReleaseFields {
		return ApplyFields
	}
	return p
}

// Config is what holds for every call of one Applier.
type Config struct {
	Scheme     *runtime.Scheme
	Directives annotations.Config
	Manager    string
}

// Options are one call's options, as the caller gave them.
type Options struct {
	Namespace string
	// These are pointers, so that a nil or empty value that was passed differs from none.
	Owner, Parent *Object
	Directives    *map[string]string
	Manager       *string

	Ignore, SetIfAbsent, Adopt []string
	// RestartOn has the sources of WithRestartOn.
	RestartOn []Object
	// AdoptsAnyObject is WithAdopt with no managers.
	AdoptsAnyObject bool
	// Shared is nil unless the call passes paths for a whole set.
	Shared *Shared
	// Member is nil outside a set.
	Member *Member
	// ParentIsUntrusted is true if the Parent lends only the directives that change nothing in a write.
	ParentIsUntrusted bool
}

// Intent is what one call wants of one object. It never changes once it is made.
type Intent struct {
	Identity
	Purpose Purpose
	// Manager is the field manager to write as.
	Manager string
	// UID and ResourceVersion are those of the caller's object. They are empty unless it was read
	// from the cluster.
	UID             types.UID
	ResourceVersion string

	Directives          annotations.Directives
	Ignore, SetIfAbsent []objpath.Path
	Adopt               []string
	// AdoptsAnyObject takes the place of evidence. See [Intent.CheckEvidence].
	AdoptsAnyObject bool
	// AdoptFinalizers are those that the object names, for ReleaseFields with managers to adopt.
	AdoptFinalizers []string
	// Sources are those of WithRestartOn.
	Sources []Source
	// Owner is nil without WithOwner.
	Owner *Owner
	// Member is nil outside a set, and Readiness is then empty.
	Member    *Member
	Readiness ready.Rules

	// Digest differs for two intents that could want different objects.
	Digest uint64
	// ExpressionDigest covers the text of the directives' expressions. It is 0 if the live object
	// and the manifest are not all that their results depend on.
	ExpressionDigest uint64
	// ReadinessDigest is the same for the readiness directives.
	ReadinessDigest uint64
	// HasOwnDeletionStrategy is true for a member that states one, even a blank, and so borrows none.
	HasOwnDeletionStrategy bool

	// reads covers the directives and the readiness rules.
	reads          variables
	shared         *Shared
	config         *Config
	object, parent Object
	hash           uint64
	manifest       *lazyManifest
}

// Hash is that of the Identity, worked out once.
func (in *Intent) Hash() uint64 { return in.hash }

// Manifest returns the caller's object as JSON values, before any override. Callers share it and
// must not change it. It is built on first need, since a call that finds nothing to do has none.
func (in *Intent) Manifest() (map[string]any, error) {
	m := in.manifest
	m.once.Do(func() { m.values, m.err = in.buildManifest() })
	return m.values, m.err
}

// DirectiveKey returns the annotation of a directive, for messages.
func (in *Intent) DirectiveKey(directive string) string { return in.config.directiveKey(directive) }
