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

// enoOnly reports whether key is one of Eno's directives that have no meaning here.
func enoOnly(key string) bool {
	switch key {
	case "readiness", "deletion-group", "fail-open", "use-default-reconcile-interval":
		return true
	default:
		return strings.HasPrefix(key, "readiness-")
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
		if !enoOnly(key) {
			return nil, c.unknownKey(key)
		}
		if strings.TrimSpace(own[key]) != "" {
			warnings = append(warnings, "annotation "+printable.String(c.fullKey(key))+" has no effect outside Eno")
		}
	}
	return warnings, nil
}

func (c Config) unknownKey(key string) *Error {
	const longest = 63 // of an annotation's name; a longer one is cut to keep the message short
	key = key[:min(len(key), longest+1)]
	if rest, doubled := c.cut(key); doubled {
		return c.fault(key, fmt.Errorf("no such directive; give the key without its prefix, as %q", nearest(rest)))
	}
	return c.fault(key, fmt.Errorf("no such directive; did you mean %s?", c.fullKey(nearest(key))))
}

func nearest(key string) string {
	key = strings.ToLower(key)
	return slices.MinFunc(keys, func(a, b string) int { return editDistance(key, a) - editDistance(key, b) })
}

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
