package annotations

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/merge"
)

var (
	// protected holds an object's identity, its owners, and what only the server sets.
	protected = mustPaths(`apiVersion, kind, metadata.name, metadata.generateName, metadata.namespace,
		metadata.ownerReferences, metadata.uid, metadata.resourceVersion, metadata.generation,
		metadata.creationTimestamp, metadata.deletionTimestamp, metadata.deletionGracePeriodSeconds,
		metadata.managedFields, metadata.selfLink, status`)
	finalizersPath = mustPaths("metadata.finalizers")[0]
)

func mustPaths(list string) []merge.Path {
	paths, err := merge.ParsePaths(list)
	if err != nil {
		panic(err)
	}
	return paths
}

// checkTarget refuses a path that could reach a protected field, whatever the object and the
// condition, and finds the directives that the override sets.
func (o *override) checkTarget(c Config) error {
	if i := slices.IndexFunc(protected, o.path.Overlaps); i >= 0 {
		return fmt.Errorf("the path `%s` reaches %s, which no override may change; name another field", o.path, protected[i])
	}
	// Writing null sets a directive only if the path itself names one. Writing the literal value also
	// finds the directives inside a whole map of annotations.
	named, err := c.directivesWritten(o.path, nil)
	if err != nil {
		return err
	}
	literal, err := c.directivesWritten(o.path, o.value)
	if err != nil {
		return err
	}
	// A path names at most one directive.
	for key := range named {
		o.directive = key
	}
	if o.directive == "" {
		o.directivesInValue = literal
	}
	for _, key := range slices.Sorted(maps.Keys(literal)) {
		if err := c.checkSettable(key, literal[key]); err != nil {
			return err
		}
	}
	return nil
}

// directivesWritten returns the directives that writing the value at the path would set. It tries
// the write on an empty object.
func (c Config) directivesWritten(path merge.Path, value any) (map[string]string, error) {
	probe := map[string]any{}
	// A path that cannot be set here goes through a list or a wildcard, and names no directive.
	_ = path.Set(probe, value)
	return c.readContent(probe)
}

// checkSettable keeps an override from setting directives that were already acted on when it runs,
// such as overrides itself. It also checks a literal value now, while a fault is still terminal.
func (c Config) checkSettable(key, value string) error {
	if !slices.Contains(lendable, key) {
		return c.inputError(key, fmt.Errorf("an override cannot set it, only %s", strings.Join(lendable, ", ")))
	}
	_, err := c.Parse(map[string]string{key: value}, nil)
	return err
}

// sets reports whether the override writes a directive, by its path or within its value.
func (o *override) sets(key string) bool {
	_, isInValue := o.directivesInValue[key]
	return isInValue || o.directive == key
}
