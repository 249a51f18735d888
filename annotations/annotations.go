// Package annotations reads the directives on a desired object and decides how to write it. A
// directive is an annotation such as eno.azure.io/replace.
//
// Package reconcile does all of this for you. Use this package to check directives without a cluster,
// as in an admission webhook, or to make the same decision in your own writer. It does no I/O.
//
// The steps are:
//
//  1. [Config.Read] takes the directives from an object's annotations.
//  2. [Config.Parse] checks them, together with the parent's.
//  3. [Directives.Override] applies the overrides, if there are any.
//  4. [Directives.Decide] chooses a strategy, or skips the object.
//  5. [Config.Strip] removes the directives, so that they are not written to the cluster.
package annotations

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// DefaultPrefix is the prefix of Azure's Eno, whose directives these are.
const DefaultPrefix = "eno.azure.io"

// The keys of the directives, without their prefix.
const (
	// KeyReplace is a boolean: a full update instead of a patch.
	KeyReplace = "replace"
	// KeyReplaceWhen is a CEL condition: a full update when it is true of the live object.
	KeyReplaceWhen = "replace-when"
	// KeyDisableUpdates is a boolean: create, but never update.
	KeyDisableUpdates = "disable-updates"
	// KeyDisableReconciliation is a boolean: never write or delete.
	KeyDisableReconciliation = "disable-reconciliation"
	// KeyRecreate is a boolean or "keep-dependents": delete and create when an immutable field must change.
	//
	// Ignored fields get the manifest's values again. With keep-dependents, the garbage collector must first release
	// the dependents, so that usually takes two calls, and in envtest it never ends. Pods that the new selector does
	// not match keep running, with a warning. A StatefulSet's existing claims keep their size.
	KeyRecreate = "recreate"
	// KeyIgnoreFields is a list of paths, separated by commas or line breaks. Those fields are set when
	// the object is created, and then left alone.
	KeyIgnoreFields = "ignore-fields"
	// KeyOverrides is a JSON list of conditional edits of the desired object.
	KeyOverrides = "overrides"
	// KeyReconcileInterval is a duration after which to reconcile again.
	KeyReconcileInterval = "reconcile-interval"
	// KeyDeletionStrategy is a [DeletionStrategy].
	KeyDeletionStrategy = "deletion-strategy"
)

// OnBothReplace says what it means when replace and replace-when both have a value.
type OnBothReplace int

const (
	// FailClosed makes it an error that wraps [ErrBothReplace].
	FailClosed OnBothReplace = iota
	// Precedence lets replace-when decide, whether it is true or false.
	Precedence
)

// DeletionStrategy says how to delete an object. The zero value is background propagation.
type DeletionStrategy string

const (
	// Orphan leaves the object, and removes our owner reference.
	Orphan DeletionStrategy = "orphan"
	// Foreground deletes the object's dependents before it.
	Foreground DeletionStrategy = "foreground"
)

// Config says how directives are read. The zero value is ready to use.
type Config struct {
	// Prefix is the part of a key before the slash. The default is [DefaultPrefix].
	Prefix string
	// OnBothReplace applies to an object that has both replace and replace-when. The default is [FailClosed].
	OnBothReplace OnBothReplace
	// AllowOverrides lets whoever writes the desired object's annotations edit its other fields.
	// Without it, the overrides directive is an error.
	AllowOverrides bool
}

// Validate returns an error if Prefix is not a valid prefix for an annotation, or if OnBothReplace is
// not one of its constants.
func (c Config) Validate() error {
	if len(validation.IsDNS1123Subdomain(c.prefix())) > 0 {
		return fmt.Errorf("the annotation prefix %q is not a DNS subdomain; write one such as example.com, without a slash", c.Prefix)
	}
	if c.OnBothReplace != FailClosed && c.OnBothReplace != Precedence {
		return fmt.Errorf("OnBothReplace is %d; use FailClosed or Precedence", c.OnBothReplace)
	}
	return nil
}

func (c Config) prefix() string { return cmp.Or(c.Prefix, DefaultPrefix) }

func (c Config) fullKey(key string) string { return c.prefix() + "/" + key }

// cut returns the unprefixed key of an annotation that is a directive.
func (c Config) cut(annotation string) (key string, isDirective bool) {
	rest, found := strings.CutPrefix(annotation, c.prefix())
	if !found {
		return "", false
	}
	return strings.CutPrefix(rest, "/")
}
