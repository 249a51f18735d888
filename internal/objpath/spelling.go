package objpath

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Respellings returns the paths that match something in obj, and that differ from p by one slip: a
// typo in one step, or a key with dots that is written as several steps.
func (p Path) Respellings(obj map[string]any) []Path {
	var found []Path
	parents := []any{obj}
	for i, step := range p.steps {
		var children []any
		for _, parent := range parents {
			for _, rest := range respellFirst(p.steps[i:], parent) {
				meant := Path{slices.Concat(p.steps[:i], rest)}
				if len(meant.Get(obj)) > 0 {
					found = append(found, meant)
				}
			}
			step.each(parent, func(child any, _ func(any)) { children = append(children, child) })
		}
		parents = children
	}
	return found
}

// respellFirst returns the steps with each other reading of their start that parent suggests.
func respellFirst(steps []Step, parent any) (readings [][]Step) {
	first := steps[0]
	read := func(rest []Step, start ...Step) { readings = append(readings, slices.Concat(start, rest)) }
	switch parent := parent.(type) {
	case map[string]any:
		keys := slices.Sorted(maps.Keys(parent))
		var names []string
		for i := 0; i < len(steps) && steps[i].Kind == Field; i++ {
			names = append(names, steps[i].Name)
			written := strings.Join(names, ".")
			for _, key := range keys {
				if i > 0 && !strings.ContainsAny(key, ".-_") {
					// Several steps can only have meant a key of several words.
					continue
				}
				if lacksBrackets := i > 0 && key == written; lacksBrackets || IsTypo(written, key) {
					read(steps[i+1:], Step{Kind: Field, Name: key})
				}
			}
		}
	case []any:
		if first.Kind == Field {
			// The list is written as if it were one item, or a map of its items.
			read(steps, Step{Kind: All})
			read(steps[1:], Step{Kind: Match, Name: "name", value: first.Name})
		}
		for _, item := range parent {
			for _, match := range first.respellFor(item) {
				read(steps[1:], match)
			}
		}
	}
	return readings
}

// respellFor returns the matches that select a list item, and differ from s by a typo in its first pair.
func (s Step) respellFor(item any) (matches []Step) {
	fields, _ := item.(map[string]any)
	if s.Kind != Match {
		return nil
	}
	if value, _ := fields[s.Name].(string); IsTypo(s.value, value) {
		matches = append(matches, Step{Kind: Match, Name: s.Name, value: value, also: s.also})
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if IsTypo(s.Name, name) {
			matches = append(matches, Step{Kind: Match, Name: name, value: s.value, also: s.also})
		}
	}
	return matches
}

// IsTypo reports whether a name is more likely a slip for another than a name of its own. Those that
// people choose for siblings, such as key1 and key2, or min-size and max-size, are not.
func IsTypo(written, name string) bool {
	// From these lengths on, a name may differ in one letter, and may lack two.
	const shortWord, longWord = 4, 8
	if written == name {
		return false
	}
	long, short := foldName(written), foldName(name)
	if len(long) < len(short) {
		long, short = short, long
	}
	longDiff, shortDiff := withoutCommonEnds(long, short)
	switch {
	case long == short:
		return true
	case !strings.ContainsFunc(longDiff+shortDiff, unicode.IsLetter):
		return false
	case len(longDiff) == 2 && len(shortDiff) == 2:
		return longDiff[0] == shortDiff[1] && longDiff[1] == shortDiff[0]
	case len(longDiff) == 1:
		return len(long) >= shortWord
	default:
		return len(long) >= longWord && len(long)-len(short) == 2 && isSubsequence(shortDiff, longDiff)
	}
}

var separators = strings.NewReplacer("-", "", "_", "", ".", "")

// foldName makes db-password, DB_PASSWORD and dbPassword the same.
func foldName(name string) string { return separators.Replace(strings.ToLower(name)) }

func withoutCommonEnds(a, b string) (restOfA, restOfB string) {
	for a != "" && b != "" && a[0] == b[0] {
		a = a[1:]
		b = b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a = a[:len(a)-1]
		b = b[:len(b)-1]
	}
	return a, b
}

func isSubsequence(part, whole string) bool {
	for i := range len(whole) {
		if part != "" && part[0] == whole[i] {
			part = part[1:]
		}
	}
	return part == ""
}
