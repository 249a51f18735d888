package shape

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/internal/objpath"
)

// maxNullWarnings bounds how many null keys are named one by one.
const maxNullWarnings = 10

// nullKey reports a null under a key of a map, which usually comes from a template that had no
// value to fill in. It is ambiguous: a create or a server-side apply stores "", and a merge patch
// removes the key.
func (c *checker) nullKey(t *Type) {
	parent, grandparent := c.fieldName(1), c.fieldName(2)
	isText := t.Kind == String || t.Kind == Bytes
	isInSelector := parent == "matchLabels" || (isText && selectsByLabels(grandparent, parent))
	switch {
	case isInSelector:
		// Without the key, the selector would match more objects: perhaps every pod.
		c.fail(`is null in a label selector, where leaving it out would select more; write "" or remove the key`)
	case isText:
		c.warnOfNull(`write ""`)
	case t.Kind == Quantity, t.Kind == Scalar, t.Kind == Number, t.Kind == Boolean:
		// A create would store a zero here, such as a quota of no pods.
		c.warnOfNull("give it a value")
	}
}

func (c *checker) warnOfNull(wayOut string) {
	c.droppedNulls++
	if c.droppedNulls <= maxNullWarnings {
		c.warnings = append(c.warnings, fmt.Sprintf("`%s` is null, so it is left out; %s or remove the key", objpath.Of(c.path), wayOut))
	}
}

// selectsByLabels reports whether a map of strings is a label selector, by its own name and its
// parent's. No schema marks selectors, but their names follow a
// convention: a Service's selector, or workloadSelector.labels in a custom resource.
func selectsByLabels(parent, name string) bool {
	if name == "nodeSelector" {
		// A Helm chart's user sets one of its keys to null in order to remove the chart's default.
		return false
	}
	isSelector := func(name string) bool {
		return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), "s"), "selector")
	}
	return isSelector(name) || isSelector(parent)
}

// fieldName returns the name of the field that lies some levels above the current value, or "".
// A list and its items count as one level.
func (c *checker) fieldName(levelsUp int) string {
	for _, step := range slices.Backward(c.path) {
		if step.FieldName == nil {
			continue
		}
		if levelsUp == 0 {
			return *step.FieldName
		}
		levelsUp--
	}
	return ""
}
