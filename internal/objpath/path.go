// Package objpath parses, prints and follows the paths that users write, such as spec.ports[port=80].
// merge.Path wraps it, and documents the grammar.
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
	Kind Kind
	// Name is a Field's name. For a Match, Name and value are its first pair, and also has the others.
	Name  string
	value string
	also  []pair
	index int
}

// pair is one field=value of a Match.
type pair struct{ name, value string }

// Matches reports whether the step selects item, which is at index in its list.
func (s Step) Matches(index int, item any) bool {
	switch s.Kind {
	case All:
		return true
	case Index:
		return index == s.index
	case Match:
		fields, _ := item.(map[string]any)
		for _, pair := range s.also {
			if !pair.matches(fields) {
				return false
			}
		}
		return pair{s.Name, s.value}.matches(fields)
	default:
		return false
	}
}

// matches reports whether a list item has the pair's value. It compares by text, so that
// [port=80] and [port="80"] mean the same.
func (p pair) matches(fields map[string]any) bool {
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
		// An index and a match may select the same item.
		return true
	case s.Kind == Index:
		return s.index == other.index
	default:
		// Two matches exclude each other only if they ask for different values of one field.
		return s.Name != other.Name || s.value == other.value
	}
}

// String returns the canonical spelling of the path, which [Parse] reads back.
func (p Path) String() string {
	var b strings.Builder
	for i, s := range p.steps {
		if i == 0 && s.Kind == Field && s.Name == rootName {
			// Without brackets, this field would read back as the object itself.
			b.WriteString(`["` + rootName + `"]`)
			continue
		}
		b.WriteString(s.String())
	}
	return strings.TrimPrefix(b.String(), ".")
}

func (s Step) String() string {
	switch s.Kind {
	case Field:
		if isName(s.Name) {
			return "." + s.Name
		}
		return "[" + strconv.Quote(s.Name) + "]"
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
	if !isName(name) {
		name = strconv.Quote(name)
	}
	if !isNumber(value) && value != "true" && value != "false" {
		value = strconv.Quote(value)
	}
	return name + "=" + value
}

// isName reports whether a field can be written without quotes.
func isName(s string) bool   { return s != "" && strings.TrimLeftFunc(s, isNameChar) == "" }
func isNumber(s string) bool { return s != "" && strings.TrimLeftFunc(s, isDigit) == "" }

func isDigit(c rune) bool { return '0' <= c && c <= '9' }

func isNameChar(c rune) bool {
	isLetter := ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z')
	return isLetter || isDigit(c) || c == '_' || c == '-'
}

// Steps returns the steps, which the caller must not change.
func (p Path) Steps() []Step { return p.steps }

// Keys returns the fields that a Match compares.
func (s Step) Keys() []string {
	if s.Kind != Match {
		return nil
	}
	keys := []string{s.Name}
	for _, p := range s.also {
		keys = append(keys, p.name)
	}
	return keys
}
