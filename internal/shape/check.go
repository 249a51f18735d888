package shape

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Fault is a part of a desired object that its type rules out. It never quotes a value.
type Fault struct {
	// Unknown is true for a field that the type lacks, and a newer one may have.
	Unknown bool
	path    string
	problem string
}

func (f *Fault) Error() string { return "`" + f.path + "` " + f.problem }

// Duplicates says what to do with list items that have the same key but differ.
type Duplicates int

const (
	// RefuseDuplicates makes them a fault. A merge cannot tell such items apart.
	RefuseDuplicates Duplicates = iota
	// KeepDuplicates leaves them as they are, which a replace can send.
	KeepDuplicates
)

// Clean reads a desired object as the server would, and returns a copy that the engine can compare:
//
//   - A null field is unset, unless the schema makes null a value.
//   - A null value in a map of strings is dropped with a warning. In a label selector it is a fault.
//   - A null item in a list of strings is "".
//   - Identical items of a keyed list or a set count once.
//   - A json.Number is a number, or a string where the schema has a string.
//
// It returns the first fault. An unknown field counts only if there is no other fault.
func (t *Type) Clean(obj map[string]any, duplicates Duplicates) (cleaned map[string]any, warnings []string, fault *Fault) {
	c := checker{duplicates: duplicates}
	cleaned, _ = c.value(t, t.ReadNumbers(obj)).(map[string]any)
	if unnamed := c.droppedNulls - len(c.warnings); unnamed > 0 {
		c.warnings = append(c.warnings, fmt.Sprintf("%d more keys are null, and are left out too", unnamed))
	}
	return cleaned, c.warnings, c.fault
}

// maxNullWarnings bounds how many null keys are named one by one.
const maxNullWarnings = 10

// checker is one run of Clean.
type checker struct {
	duplicates Duplicates
	// path leads to the value that is being checked.
	path         fieldpath.Path
	fault        *Fault
	warnings     []string
	droppedNulls int
}

func (c *checker) fail(format string, args ...any) {
	if c.fault == nil || c.fault.Unknown {
		c.fault = &Fault{path: objpath.Of(c.path).String(), problem: fmt.Sprintf(format, args...)}
	}
}

var wanted = map[Kind][]string{
	Scalar: {"a string", "a number"}, Quantity: {"a string", "a number"}, String: {"a string"}, Bytes: {"a string"},
	Number: {"a number"}, Boolean: {"a boolean"}, Map: {"a map"}, List: {"a list"},
}

func (c *checker) value(t *Type, v any) any {
	is := jsonval.Describe(v)
	allowedNull := v == nil && t.Nullable
	if t.Kind != Any && !allowedNull && !slices.Contains(wanted[t.Kind], is) {
		c.fail("is %s, but must be %s; correct it, and in YAML quote a string that looks like something else",
			is, strings.Join(wanted[t.Kind], " or "))
		t = unknown
	}
	switch v := v.(type) {
	case map[string]any:
		return c.fields(t, v)
	case []any:
		return c.items(t, v)
	case string:
		c.text(t, v)
	}
	return v
}

func (c *checker) text(t *Type, s string) {
	if !utf8.ValidString(s) {
		c.fail("is not valid UTF-8, and would be stored changed; put binary data in a base64 field")
	}
	if t.Kind == Bytes {
		if _, err := base64.StdEncoding.DecodeString(s); err != nil {
			c.fail("is not base64; encode it, or in a Secret move it to stringData")
		}
	}
}

func (c *checker) fields(t *Type, fields map[string]any) map[string]any {
	out := make(map[string]any, len(fields))
	for _, child := range t.openMap(fields).Children {
		c.path = append(c.path, child.Step)
		c.text(unknown, child.ID)
		if t.IsStruct() && !child.Declared && c.fault == nil {
			c.fail("is an unknown field; correct its spelling or remove it")
			c.fault.Unknown = true
		}
		switch {
		case child.Value != nil, child.Type.Nullable:
			out[child.ID] = c.value(child.Type, child.Value)
		case !child.Declared:
			c.nullKey(child.Type)
		}
		c.path = c.path[:len(c.path)-1]
	}
	return out
}

// nullKey reports a null under a key of a map, which usually comes from a template that had no
// value to fill in. It is ambiguous: a create or a server-side apply stores "", and a merge patch
// removes the key.
func (c *checker) nullKey(t *Type) {
	parent, grandparent := c.fieldName(1), c.fieldName(2)
	isText := t.Kind == String || t.Kind == Bytes
	switch {
	case parent == "matchLabels", isText && selectsByLabels(grandparent, parent):
		// Without the key, the selector would match more objects: perhaps every pod.
		c.fail(`is null in a label selector, where leaving it out would select more; write "" or remove the key`)
	case isText:
		if c.droppedNulls++; c.droppedNulls <= maxNullWarnings {
			c.warnings = append(c.warnings, fmt.Sprintf("`%s` is null, so it is left out; write \"\" or remove the key", objpath.Of(c.path)))
		}
	}
}

// selectsByLabels reports whether a map of strings is a label selector, going by its name and by
// the name of the field that holds it. No schema marks selectors, but their names follow a
// convention: a Service's selector, or workloadSelector.labels in a custom resource.
func selectsByLabels(holder, name string) bool {
	if name == "nodeSelector" {
		// Charts set one of its keys to null in order to remove their default.
		return false
	}
	isSelector := func(name string) bool {
		return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(name), "s"), "selector")
	}
	return isSelector(name) || isSelector(holder)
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

func (c *checker) items(t *Type, items []any) []any {
	out := make([]any, len(items))
	// identities stays empty for an atomic list, which may repeat its items.
	var identities []Node
	for i, item := range items {
		if item == nil && t.Item().Kind == String && !t.Item().Nullable {
			// As in a bare "-" under apiGroups, which means the core group.
			item = ""
		}
		c.path = append(c.path, fieldpath.PathElement{Index: &i})
		if t.Kind == List && !t.Atomic {
			item = t.withoutEmptyKeys(item)
			identities = append(identities, c.identify(t, item))
		}
		out[i] = c.value(t.Item(), item)
		c.path = c.path[:len(c.path)-1]
	}
	if len(identities) > 1 {
		return c.withoutRepeats(t, out, identities)
	}
	return out
}

// withoutEmptyKeys drops a key such as protocol: "". The server would store its default, but an
// apply would take it for the key of another item.
func (t *Type) withoutEmptyKeys(item any) any {
	for _, key := range t.Keys {
		fields, _ := item.(map[string]any)
		if fields[key] == "" && t.Item().Field(key).OmitsZero && !jsonval.IsZero(t.Item().keyDefault(key)) {
			item = jsonval.Without(fields, key)
		}
	}
	return item
}

// identify checks that an item has a key, and names the item by that key in the path.
func (c *checker) identify(t *Type, item any) Node {
	n, ok := t.identify(item)
	switch {
	case !ok:
		c.fail("lacks the key of its list; give it %s", strings.Join(t.Keys, " and "))
	case n.Step.Key != nil:
		c.path[len(c.path)-1] = n.Step
	}
	return n
}

// withoutRepeats keeps the first of items that have the same key and the same content. If any of
// the items with one key differs, all of them stay: of two env entries the last one wins, so
// dropping one could change the result.
func (c *checker) withoutRepeats(t *Type, items []any, identities []Node) []any {
	first := make(map[string]int, len(items))
	differs := map[string]bool{}
	for i, n := range identities {
		earlier, repeated := first[n.ID]
		switch {
		case !repeated:
			first[n.ID] = i
		case !t.Item().Equivalent(items[earlier], items[i]):
			differs[n.ID] = true
			c.differingDuplicate(n.Step)
		}
	}
	kept := items[:0]
	for i, n := range identities {
		if first[n.ID] == i || differs[n.ID] {
			kept = append(kept, items[i])
		}
	}
	return kept
}

func (c *checker) differingDuplicate(item fieldpath.PathElement) {
	if c.duplicates == RefuseDuplicates {
		c.path = append(c.path, item)
		c.fail("stands twice in its list with different content; remove one of the duplicates, or use the replace directive, which sends both")
		c.path = c.path[:len(c.path)-1]
	}
}

// RulesOut reports whether no object of the type can have anything at the path.
func (t *Type) RulesOut(steps []objpath.Step) bool {
	if len(steps) == 0 || t.Kind == Any {
		return false
	}
	step, rest := steps[0], steps[1:]
	switch {
	case t.Kind == List:
		return step.Kind == objpath.Field || slices.ContainsFunc(step.Keys(), t.Item().lacks) || t.Item().RulesOut(rest)
	case t.Kind != Map:
		return true
	case step.Kind == objpath.Field:
		return t.lacks(step.Name) || t.Field(step.Name).RulesOut(rest)
	case step.Kind != objpath.All:
		return true
	}
	for _, field := range t.Fields {
		if !field.RulesOut(rest) {
			return false
		}
	}
	return t.Elem == nil || t.Elem.RulesOut(rest)
}

func (t *Type) lacks(field string) bool { return t.IsStruct() && t.Fields[field] == nil }
