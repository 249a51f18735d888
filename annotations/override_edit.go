package annotations

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/kconverge/kconverge/internal/limits"
)

// edit is the desired object and its directives, as the overrides so far left them.
type edit struct {
	desired map[string]any
	own     map[string]string
	// written counts the bytes that the overrides have written, as JSON.
	written int
}

// write carries out an override whose value is known. A nil value removes what the path names.
func (e *edit) write(o *override, value any) error {
	switch {
	case o.directive != "":
		return e.setDirective(o.directive, value)
	case value == nil:
		o.path.Remove(e.desired)
		return nil
	}
	maps.Copy(e.own, o.directivesInValue)
	if err := o.path.Set(e.desired, value); err != nil {
		return err
	}
	// A wildcard repeats the value, so a short directive could otherwise fill the memory.
	data, err := json.Marshal(value)
	places := max(1, len(o.path.Get(e.desired)))
	e.written += len(data) * places
	if e.written > limits.OverrideBytes {
		return fmt.Errorf("the overrides write more than the limit of %d bytes; use smaller values", limits.OverrideBytes)
	}
	return err
}

func (e *edit) setDirective(key string, value any) error {
	text, ok := scalarText(value)
	switch {
	case !ok:
		return errors.New("a directive cannot be a list or a map; give a string")
	case value == nil:
		delete(e.own, key)
	default:
		e.own[key] = text
	}
	return nil
}
