package intent

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/ready"
)

// wholeObjectDirectives replace or delete the object, which only its owner may ask for.
var wholeObjectDirectives = []string{annotations.KeyReplace, annotations.KeyReplaceWhen, annotations.KeyRecreate}

// lentByUntrustedParent are those that a user may set on their own resource, whatever its controller wants.
var lentByUntrustedParent = []string{annotations.KeyDisableReconciliation, annotations.KeyDeletionStrategy, annotations.KeyReconcileInterval}

func (in *Intent) parseDirectives(opts Options) error {
	if in.Purpose == ApplyStatus {
		// The object is the user's own resource. Its directives are about its spec and its children.
		return nil
	}
	own, err := in.ownDirectives(opts)
	if err != nil {
		return err
	}
	if in.Member != nil {
		withReadiness := own
		if in.Readiness, own, err = ready.Parse(in.config.directiveKey, in.Kind.GroupKind(), own); err != nil {
			return err
		}
		_, in.HasOwnDeletionStrategy = own[annotations.KeyDeletionStrategy]
		in.ReadinessDigest = 1
		if in.Readiness.HasExpressions() || in.Readiness.OptsOut() {
			in.reads = variablesOf(in.Readiness.Uses)
			in.ReadinessDigest = digestExpressions(withReadiness, nil, in.reads)
		}
	}
	var lent map[string]string
	if opts.Parent != nil {
		in.parent = *opts.Parent
		if lent, err = in.config.LentBy(in.parent); err != nil {
			return err
		}
	}
	if opts.ParentIsUntrusted {
		lent = without(lent, func(key string) bool { return !slices.Contains(lentByUntrustedParent, key) })
	}
	switch in.Purpose {
	case ApplyFields:
		if i := slices.IndexFunc(wholeObjectDirectives, func(key string) bool { return !isBlank(own[key]) }); i >= 0 {
			return in.errNeedsWholeObject(wholeObjectDirectives[i])
		}
		lent = without(lent, func(key string) bool { return slices.Contains(wholeObjectDirectives, key) })
	case Delete:
		if err := in.config.CheckLentBeforeDeleting(lent); err != nil {
			return err
		}
	case ReleaseFields:
		// Only a pause can stop a release.
		isNoPause := func(key string) bool { return key != annotations.KeyDisableReconciliation }
		own, lent = without(own, isNoPause), without(lent, isNoPause)
	default:
	}
	if in.Directives, err = in.config.Directives.Parse(own, lent); err != nil {
		return err
	}
	if in.Directives.HasExpressions() {
		read := variablesOf(in.Directives.Uses)
		in.ExpressionDigest = digestExpressions(own, lent, read)
		in.reads.desired = in.reads.desired || read.desired
		in.reads.parent = in.reads.parent || read.parent
	}
	return nil
}

func (in *Intent) ownDirectives(opts Options) (map[string]string, error) {
	if opts.Directives != nil {
		return *opts.Directives, nil
	}
	return in.config.Directives.Read(in.object)
}

// LentBy reads a parent's directives.
func (c *Config) LentBy(parent Object) (map[string]string, error) {
	if IsNil(parent) {
		return nil, errors.New("the parent is nil; pass an object to WithParent, or leave the option out")
	}
	lent, err := c.Directives.Read(parent)
	if err != nil {
		return nil, fmt.Errorf("on its parent: %w", err)
	}
	return lent, nil
}

// CheckLentBeforeDeleting refuses a parent's key that nearly spells a directive which would keep the
// object. Other calls only warn of it, since they can be mended afterwards.
func (c *Config) CheckLentBeforeDeleting(lent map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(lent)) {
		for _, meant := range []string{annotations.KeyDeletionStrategy, annotations.KeyDisableReconciliation} {
			if objpath.IsTypo(key, meant) && !isBlank(lent[key]) {
				return fmt.Errorf("its parent has the annotation %s, which may be meant to keep it; write %s, or remove the annotation",
					c.directiveKey(key), c.directiveKey(meant))
			}
		}
	}
	return nil
}

// SetDirectives parses the two directives that hold for a whole set. It reads no others, so that a fault
// in one of those cannot hold up a teardown. Beside an error, the result has the one that is valid.
func (c *Config) SetDirectives(all map[string]string) (annotations.Directives, error) {
	if len(all) == 0 {
		return annotations.Directives{}, nil
	}
	parse := func(only string) (annotations.Directives, error) {
		return c.Directives.Parse(without(all, func(key string) bool { return key != only }), nil)
	}
	pause, pauseErr := parse(annotations.KeyDisableReconciliation)
	directives, err := parse(annotations.KeyDeletionStrategy)
	directives.DisableReconciliation = pause.DisableReconciliation
	return directives, cmp.Or(pauseErr, err)
}

// SetDirectivesOf is SetDirectives for those that a parent lends.
func (c *Config) SetDirectivesOf(parent Object) (annotations.Directives, error) {
	lent, err := c.LentBy(parent)
	if err != nil {
		return annotations.Directives{}, err
	}
	return c.SetDirectives(lent)
}

func without(directives map[string]string, drop func(key string) bool) map[string]string {
	rest := maps.Clone(directives)
	maps.DeleteFunc(rest, func(key, _ string) bool { return drop(key) })
	return rest
}

func (in *Intent) errNeedsWholeObject(directive string) error {
	return fmt.Errorf("ApplyFields never replaces or recreates an object, which would lose its owner's fields; "+
		"remove %s, or use Apply with the whole object", in.DirectiveKey(directive))
}

func (c *Config) directiveKey(directive string) string {
	return cmp.Or(c.Directives.Prefix, annotations.DefaultPrefix) + "/" + directive
}
