package annotations

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/internal/printable"
)

var (
	// lendable are the directives that a parent lends and that an override may set.
	lendable = []string{
		KeyReplace, KeyReplaceWhen, KeyDisableUpdates, KeyDisableReconciliation, KeyDeletionStrategy, KeyReconcileInterval,
	}
	// keys holds every directive, in the order in which faults are reported.
	keys = append(slices.Clip(lendable), KeyRecreate, KeyIgnoreFields, KeyOverrides)
)

// setKeys are the directives that act only on a member of a set. readiness-NAME is one too.
var setKeys = []string{"readiness", "readiness-group", "deletion-group"}

// onlyActsIn says where a key has an effect, if it is a known key that has none on a single object. It
// returns "" for any other key.
func onlyActsIn(key string) string {
	switch {
	case slices.Contains(setKeys, key), strings.HasPrefix(key, "readiness-"):
		return "Eno or a set"
	case key == "fail-open", key == "use-default-reconcile-interval":
		return "Eno"
	default:
		return ""
	}
}

// checkKeys refuses unknown keys, and returns warnings for those without effect.
func (c Config) checkKeys(own map[string]string) (warnings []string, err *Error) {
	var others []string
	for key := range own {
		if !slices.Contains(keys, key) {
			others = append(others, key)
		}
	}
	slices.Sort(others)
	for _, key := range others {
		place := onlyActsIn(key)
		if place == "" {
			return nil, c.unknownKey(key)
		}
		if strings.TrimSpace(own[key]) != "" {
			warnings = append(warnings, "annotation "+printable.String(c.fullKey(key))+" has no effect outside "+place)
		}
	}
	return warnings, nil
}

// misspeltOnParent warns of the parent's keys that are a typo away from a directive that it would lend.
// Its other keys may be meant for the parent itself, so none of them is an error.
func (c Config) misspeltOnParent(parent map[string]string) (warnings []string) {
	const typo = 2
	for key := range parent {
		// The length of a key is checked first, since finding the nearest takes time.
		if slices.Contains(keys, key) || onlyActsIn(key) != "" || len(key) > len(KeyDisableReconciliation)+typo {
			continue
		}
		if meant := nearest(key); slices.Contains(lendable, meant) && editDistance(strings.ToLower(key), meant) <= typo {
			warnings = append(warnings, fmt.Sprintf("annotation %s of the parent has no effect; did you mean %s?", printable.String(c.fullKey(key)), c.fullKey(meant)))
		}
	}
	slices.Sort(warnings)
	return warnings
}

func (c Config) unknownKey(key string) *Error {
	const longest = 63 // of an annotation's name; a longer one is cut to keep the message short
	key = key[:min(len(key), longest+1)]
	if rest, doubled := c.cut(key); doubled {
		return c.inputError(key, fmt.Errorf("no such directive; give the key without its prefix, as %q", nearest(rest)))
	}
	return c.inputError(key, fmt.Errorf("no such directive; did you mean %s?", c.fullKey(nearest(key))))
}

// nearest returns the directive that a misspelt key most likely means.
func nearest(key string) string {
	key = strings.ToLower(key)
	return slices.MinFunc(slices.Concat(keys, setKeys), func(a, b string) int { return editDistance(key, a) - editDistance(key, b) })
}

// editDistance counts the bytes to insert, remove or change in order to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
