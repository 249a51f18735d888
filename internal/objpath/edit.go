package objpath

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kconverge/kconverge/internal/limits"
)

// ErrNoMatch is wrapped by the error of a [Path.Set] whose index, match or wildcard finds nothing.
var ErrNoMatch = errors.New("it matches nothing in the object")

// Get returns the values at the path.
func (p Path) Get(obj map[string]any) []any {
	if len(p.steps) == 0 {
		return nil
	}
	found := []any{obj}
	for _, s := range p.steps {
		var next []any
		for _, parent := range found {
			s.each(parent, func(child any, _ func(any)) { next = append(next, child) })
		}
		found = next
	}
	return found
}

// each visits the children of parent that the step selects. put overwrites the child.
func (s Step) each(parent any, visit func(child any, put func(any))) {
	switch parent := parent.(type) {
	case map[string]any:
		for _, key := range s.keysIn(parent) {
			visit(parent[key], func(v any) { parent[key] = v })
		}
	case []any:
		for i, item := range parent {
			if s.Matches(i, item) {
				visit(item, func(v any) { parent[i] = v })
			}
		}
	}
}

func (s Step) keysIn(fields map[string]any) []string {
	if s.Kind == All {
		return slices.Sorted(maps.Keys(fields))
	}
	if _, ok := fields[s.Name]; ok && s.Kind == Field {
		return []string{s.Name}
	}
	return nil
}

// Set writes a copy of value to every place that the path names, or to none.
func (p Path) Set(obj map[string]any, value any) error {
	if err := p.set(obj, value); err != nil {
		return fmt.Errorf("cannot set `%s`: %w", p, err)
	}
	return nil
}

func (p Path) set(obj map[string]any, value any) error {
	if obj == nil || len(p.steps) == 0 {
		return errors.New("the object is nil or the path is empty")
	}
	places, err := p.places(0, obj, nil)
	if err != nil {
		return err
	}
	if len(places) == 0 {
		return ErrNoMatch
	}
	var plain any
	data, err := json.Marshal(value)
	if err != nil || utiljson.Unmarshal(data, &plain) != nil {
		return errors.New("the value has no JSON form; pass one that encoding/json can marshal")
	}
	if len(data) > limits.OverrideBytes/len(places) {
		return fmt.Errorf("that writes more than the limit of %d bytes; use a smaller value or a narrower path", limits.OverrideBytes)
	}
	for _, put := range places {
		put(runtime.DeepCopyJSONValue(plain))
	}
	return nil
}

// places follows the steps from depth on within node, and returns a setter for each place that they
// lead to. put is the setter of node itself. Nothing changes until a setter is called, and only then is
// a missing map created.
func (p Path) places(depth int, node any, put func(any)) ([]func(any), error) {
	if depth == len(p.steps) {
		return []func(any){put}, nil
	}
	s := p.steps[depth]
	if !s.fits(node) {
		return nil, fmt.Errorf("`%s` does not apply to the value at `%s`; use a field for a map, and [0], [*] or a match for a list",
			s, cmp.Or(Path{p.steps[:depth]}.String(), rootName))
	}
	if s.Kind == Field {
		fields, _ := node.(map[string]any)
		return p.places(depth+1, fields[s.Name], func(v any) {
			if fields == nil {
				fields = map[string]any{}
				put(fields)
			}
			fields[s.Name] = v
		})
	}
	var places []func(any)
	var misfit error
	s.each(node, func(child any, put func(any)) {
		found, err := p.places(depth+1, child, put)
		places, misfit = append(places, found...), cmp.Or(misfit, err)
	})
	// A wildcard skips the children of another shape, provided that at least one child fits.
	if len(places) > 0 {
		return places, nil
	}
	return nil, misfit
}

// fits reports whether node is absent or has the shape that the step looks into.
func (s Step) fits(node any) bool {
	switch node.(type) {
	case map[string]any:
		return s.Kind == Field || s.Kind == All
	case []any:
		return s.Kind != Field
	default:
		return node == nil
	}
}

// Remove deletes what the path names.
func (p Path) Remove(obj map[string]any) {
	if len(p.steps) > 0 {
		remove(p.steps, obj, nil)
	}
}

func remove(steps []Step, node any, put func(any)) {
	s := steps[0]
	if len(steps) > 1 {
		s.each(node, func(child any, put func(any)) { remove(steps[1:], child, put) })
		return
	}
	switch node := node.(type) {
	case map[string]any:
		for _, key := range s.keysIn(node) {
			delete(node, key)
		}
	case []any:
		kept := make([]any, 0, len(node))
		for i, item := range node {
			if !s.Matches(i, item) {
				kept = append(kept, item)
			}
		}
		put(kept)
	}
}
