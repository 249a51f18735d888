package jsonval

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kconverge/kconverge/internal/limits"
)

// parseTree reads managedFields as servers write them: objects within objects, and no spaces.
// They are most of a cached object, and encoding/json takes several times as long over them.
// Anything else gives false, and is left to that package.
func parseTree(text string) (map[string]any, bool) {
	if !utf8.ValidString(text) {
		return nil, false
	}
	tree, rest := treeAt(text, 0, map[string]any{})
	return tree, tree != nil && rest == ""
}

// treeAt returns the object that text starts with, or nil, and what follows it. The leaves of
// one tree share an empty map.
func treeAt(text string, depth int, leaf map[string]any) (map[string]any, string) {
	if rest, empty := strings.CutPrefix(text, "{}"); empty {
		return leaf, rest
	}
	tree := map[string]any{}
	for opener := "{"; depth < limits.ObjectNesting && strings.HasPrefix(text, opener); opener = "," {
		key, rest, ok := keyAt(text[1:])
		if !ok {
			break
		}
		var child map[string]any
		if child, text = treeAt(rest, depth+1, leaf); child == nil {
			break
		}
		tree[key] = child
		if rest, closed := strings.CutPrefix(text, "}"); closed {
			return tree, rest
		}
	}
	return nil, ""
}

// keyAt reads a string and the colon after it.
func keyAt(text string) (key, rest string, ok bool) {
	if !strings.HasPrefix(text, `"`) {
		return "", "", false
	}
	escaped := false
	for i := 1; i < len(text) && text[i] >= ' '; i++ {
		switch text[i] {
		case '\\':
			// Go and JSON agree on these escapes alone.
			if i++; i == len(text) || strings.IndexByte(`"\u`, text[i]) < 0 {
				return "", "", false
			}
			escaped = true
		case '"':
			rest, ok = strings.CutPrefix(text[i+1:], ":")
			if !escaped {
				return text[1:i], rest, ok
			}
			key, err := strconv.Unquote(text[:i+1])
			return key, rest, ok && err == nil
		}
	}
	return "", "", false
}
