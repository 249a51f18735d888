// Package objpath is the grammar of paths into objects. merge.Path is its public face.
package objpath

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Path names fields of an object. It comes from [Parse] and never changes. The zero Path names
// nothing.
type Path struct{ steps []Step }

// Kind is the form of a Step.
type Kind int

// The forms of a Step.
const (
	Field Kind = iota // .name or ["name"]
	Index             // [index]
	All               // [*]: every item of a list, or every value of a map
	Match             // [name="value"]
)

// Step selects children of a map or a list.
type Step struct {
	Kind  Kind
	Name  string
	value string
	index int
	also  []pair // the further pairs of [a=1,b=2]
}

type pair struct{ name, value string }

// Matches reports whether the step selects item, which stands at index in its list.
func (s Step) Matches(index int, item any) bool {
	switch s.Kind {
	case All:
		return true
	case Index:
		return index == s.index
	case Match:
		fields, _ := item.(map[string]any)
		for _, pair := range s.also {
			if !pair.heldBy(fields) {
				return false
			}
		}
		return pair{s.Name, s.value}.heldBy(fields)
	default:
		return false
	}
}

// heldBy compares by text, so that [port=80] and [port="80"] mean the same.
func (p pair) heldBy(fields map[string]any) bool {
	switch v := fields[p.name].(type) {
	case string:
		return v == p.value
	case bool:
		return strconv.FormatBool(v) == p.value
	case int64:
		return strconv.FormatInt(v, 10) == p.value
	case int:
		return strconv.Itoa(v) == p.value
	case float64:
		f, err := strconv.ParseFloat(p.value, 64)
		return err == nil && f == v
	case json.Number:
		// Only the schema says whether it is a string or a number, so it matches as either.
		f, err := v.Float64()
		return string(v) == p.value || (err == nil && strconv.FormatFloat(f, 'f', -1, 64) == p.value)
	default:
		return false
	}
}

// Overlaps reports whether one path could name a field at or inside the other.
func (p Path) Overlaps(other Path) bool {
	shared := min(len(p.steps), len(other.steps))
	for i := range shared {
		if !p.steps[i].overlaps(other.steps[i]) {
			return false
		}
	}
	return shared > 0
}

func (s Step) overlaps(other Step) bool {
	switch {
	case s.Kind == All || other.Kind == All:
		return true
	case s.Kind == Field || other.Kind == Field:
		return s.Kind == other.Kind && s.Name == other.Name
	case s.Kind != other.Kind:
		return true
	case s.Kind == Index:
		return s.index == other.index
	default:
		return s.Name != other.Name || s.value == other.value
	}
}

// String returns the path's one spelling.
func (p Path) String() string {
	var b strings.Builder
	for i, s := range p.steps {
		if i == 0 && s.Kind == Field && s.Name == pathRoot {
			b.WriteString(`["` + pathRoot + `"]`)
			continue
		}
		b.WriteString(s.String())
	}
	return strings.TrimPrefix(b.String(), ".")
}

func (s Step) String() string {
	switch s.Kind {
	case Field:
		return pathField(s.Name)
	case Index:
		return "[" + strconv.Itoa(s.index) + "]"
	case All:
		return "[*]"
	default:
		text := "[" + pair{s.Name, s.value}.String()
		for _, pair := range s.also {
			text += "," + pair.String()
		}
		return text + "]"
	}
}

func (p pair) String() string {
	name, value := p.name, p.value
	if !pathIsName(name) {
		name = strconv.Quote(name)
	}
	if !pathIsNumber(value) && value != "true" && value != "false" {
		value = strconv.Quote(value)
	}
	return name + "=" + value
}

// pathField renders the step to one field.
func pathField(name string) string {
	if pathIsName(name) {
		return "." + name
	}
	return "[" + strconv.Quote(name) + "]"
}

func pathIsName(s string) bool   { return s != "" && pathSpan(s, pathNameByte) == len(s) }
func pathIsNumber(s string) bool { return s != "" && pathSpan(s, pathDigit) == len(s) }

func pathDigit(c byte) bool { return '0' <= c && c <= '9' }

func pathNameByte(c byte) bool {
	isLetter := ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
	return isLetter || pathDigit(c) || c == '_' || c == '-'
}

// pathSpan counts the leading bytes of s that pass the test.
func pathSpan(s string, test func(byte) bool) int {
	n := 0
	for n < len(s) && test(s[n]) {
		n++
	}
	return n
}
