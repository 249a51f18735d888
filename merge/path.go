package merge

import (
	"strconv"
	"strings"
)

// Path names fields of an object. It comes from [ParsePath] and never changes. The zero Path names
// nothing.
type Path struct{ steps []step }

type stepKind int

const (
	stepField stepKind = iota // .name or ["name"]
	stepIndex                 // [index]
	stepAll                   // [*]: every item of a list, or every value of a map
	stepMatch                 // [name="value"]
)

type step struct {
	kind  stepKind
	name  string
	value string
	index int
	also  []stepPair // the further pairs of [a=1,b=2]
}

type stepPair struct{ name, value string }

// matches reports whether the step selects item, which stands at index in its list.
func (s step) matches(index int, item any) bool {
	switch s.kind {
	case stepAll:
		return true
	case stepIndex:
		return index == s.index
	case stepMatch:
		fields, _ := item.(map[string]any)
		for _, pair := range s.also {
			if !pair.heldBy(fields) {
				return false
			}
		}
		return stepPair{s.name, s.value}.heldBy(fields)
	default:
		return false
	}
}

// heldBy compares by text, so that [port=80] and [port="80"] mean the same.
func (p stepPair) heldBy(fields map[string]any) bool {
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
	default:
		return false
	}
}

// Overlaps reports whether, in some object, the two paths could name the same field or one could
// name a field inside the other's.
func (p Path) Overlaps(other Path) bool {
	shared := min(len(p.steps), len(other.steps))
	for i := range shared {
		if !p.steps[i].overlaps(other.steps[i]) {
			return false
		}
	}
	return shared > 0
}

func (s step) overlaps(other step) bool {
	switch {
	case s.kind == stepAll || other.kind == stepAll:
		return true
	case s.kind == stepField || other.kind == stepField:
		return s.kind == other.kind && s.name == other.name
	case s.kind != other.kind:
		return true
	case s.kind == stepIndex:
		return s.index == other.index
	default:
		return s.name != other.name || s.value == other.value
	}
}

// String returns the path's one spelling, which [ParsePath] reads back: without "self.", and with
// control characters escaped.
func (p Path) String() string {
	var b strings.Builder
	for i, s := range p.steps {
		if i == 0 && s.kind == stepField && s.name == pathRoot {
			b.WriteString(`["` + pathRoot + `"]`)
			continue
		}
		b.WriteString(s.String())
	}
	return strings.TrimPrefix(b.String(), ".")
}

func (s step) String() string {
	switch s.kind {
	case stepField:
		return pathField(s.name)
	case stepIndex:
		return "[" + strconv.Itoa(s.index) + "]"
	case stepAll:
		return "[*]"
	default:
		text := "[" + stepPair{s.name, s.value}.String()
		for _, pair := range s.also {
			text += "," + pair.String()
		}
		return text + "]"
	}
}

func (p stepPair) String() string {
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
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || pathDigit(c) || c == '_' || c == '-'
}

// pathSpan counts the leading bytes of s that pass the test.
func pathSpan(s string, test func(byte) bool) int {
	n := 0
	for n < len(s) && test(s[n]) {
		n++
	}
	return n
}
