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

// Clean returns a copy of a desired object without the nulls that mean "unset", and its first
// fault. An unknown field counts only if there is no other.
func (t *Type) Clean(obj map[string]any, duplicates Duplicates) (cleaned map[string]any, warnings []string, fault *Fault) {
	c := checker{duplicates: duplicates}
	out, _ := c.value(t, obj).(map[string]any)
	return out, nil, c.fault
}

type checker struct {
	duplicates Duplicates
	path       fieldpath.Path
	fault      *Fault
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
	if is := jsonval.Describe(v); t.Kind != Any && !slices.Contains(wanted[t.Kind], is) && (v != nil || !t.Nullable) {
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
		if child.Value != nil || child.Type.Nullable {
			out[child.ID] = c.value(child.Type, child.Value)
		}
		c.path = c.path[:len(c.path)-1]
	}
	return out
}

func (c *checker) items(t *Type, items []any) []any {
	out := make([]any, len(items))
	seen := map[string]bool{}
	for i, item := range items {
		c.path = append(c.path, fieldpath.PathElement{Index: &i})
		if t.Kind == List && !t.Atomic {
			item = t.withoutEmptyKeys(item)
			c.identity(t, item, seen)
		}
		out[i] = c.value(t.Item(), item)
		c.path = c.path[:len(c.path)-1]
	}
	return out
}

// withoutEmptyKeys drops a key such as protocol: "". The server would store its default, but an
// apply would take it for the key of another item.
func (t *Type) withoutEmptyKeys(item any) any {
	for _, key := range t.Keys {
		if fields, _ := item.(map[string]any); fields[key] == "" && t.Item().Field(key).OmitsZero && !jsonval.IsZero(t.Item().keyDefault(key)) {
			item = jsonval.Without(fields, key)
		}
	}
	return item
}

// identity checks that an item has a key of its own, and names it by that in the path.
func (c *checker) identity(t *Type, item any, seen map[string]bool) {
	n, ok := t.identify(item)
	if !ok {
		c.fail("lacks the key of its list; give it %s", strings.Join(t.Keys, " and "))
		return
	}
	if n.Step.Key != nil {
		c.path[len(c.path)-1] = n.Step
	}
	if seen[n.ID] && c.duplicates == RefuseDuplicates {
		c.fail("stands twice in its list; remove one of the duplicates")
	}
	seen[n.ID] = true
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
