package shape

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Fault is a part of a desired object that its type does not allow. It never quotes a value.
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

// Clean reads a desired object as the server would, and returns one that the engine can compare. That
// shares with obj all that needs no change.
//
//   - A null field is unset, unless the schema makes null a value.
//   - A null value in a map of strings, numbers or quantities is dropped with a warning. In a label
//     selector it is a fault.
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

// checker is one run of Clean.
type checker struct {
	duplicates Duplicates
	// path leads to the value that is being checked.
	path         fieldpath.Path
	fault        *Fault
	warnings     []string
	droppedNulls int
	// edits counts the values that were changed or dropped. A map is copied only if it has one.
	edits int
}

// fail records a fault, unless there is one already. An unknown field gives way to a later fault,
// because it may only mean that our schema is old.
func (c *checker) fail(format string, args ...any) {
	if c.fault == nil || c.fault.Unknown {
		c.fault = &Fault{path: objpath.Of(c.path).String(), problem: fmt.Sprintf(format, args...)}
	}
}

// jsonTypes lists the JSON types that each Kind takes, in the words of [jsonval.Describe].
var jsonTypes = [...][]string{
	Scalar: {"a string", "a number"}, Quantity: {"a string", "a number"}, String: {"a string"}, Bytes: {"a string"},
	Number: {"a number"}, Boolean: {"a boolean"}, Map: {"a map"}, List: {"a list"},
}

func (c *checker) value(t *Type, v any) any {
	actual := jsonval.Describe(v)
	allowedNull := v == nil && t.Nullable
	fits := t.Kind == Any || allowedNull || slices.Contains(jsonTypes[t.Kind], actual)
	if !fits {
		c.fail("is %s, but must be %s; correct it, and in YAML quote a string that looks like something else",
			actual, strings.Join(jsonTypes[t.Kind], " or "))
		t = unknown
	}
	switch typed := v.(type) {
	case map[string]any:
		return c.fields(t, typed)
	case []any:
		return c.items(t, typed)
	case string:
		c.text(t, typed)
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
	// The order decides which fault is the first.
	names := slices.AppendSeq(make([]string, 0, len(fields)), maps.Keys(fields))
	slices.Sort(names)
	var edited map[string]any
	for i, name := range names {
		c.path = append(c.path, fieldpath.PathElement{FieldName: &names[i]})
		before := c.edits
		if value, stays := c.field(t, name, fields[name]); c.edits != before {
			if edited == nil {
				edited = maps.Clone(fields)
			}
			if edited[name] = value; !stays {
				delete(edited, name)
			}
		}
		c.path = c.path[:len(c.path)-1]
	}
	if edited != nil {
		return edited
	}
	return fields
}

func (c *checker) field(parent *Type, name string, v any) (cleaned any, stays bool) {
	t := parent.Fields[name]
	isDeclared := t != nil
	if !isDeclared {
		t = parent.Item()
		c.text(unknown, name)
	}
	if parent.IsStruct() && !isDeclared && c.fault == nil {
		c.fail("is an unknown field; correct its spelling or remove it")
		c.fault.Unknown = true
	}
	if v != nil || t.Nullable {
		return c.value(t, v), true
	}
	if !isDeclared {
		c.nullKey(t)
	}
	c.edits++
	return nil, false
}
