package jsonval

import "strings"

// ReplaceInStrings returns a copy of a value, with a text replaced in each string and each key.
func ReplaceInStrings(value any, old, replacement string) any {
	switch value := value.(type) {
	case string:
		return strings.ReplaceAll(value, old, replacement)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = ReplaceInStrings(item, old, replacement)
		}
		return items
	case map[string]any:
		children := make(map[string]any, len(value))
		for key, child := range value {
			children[strings.ReplaceAll(key, old, replacement)] = ReplaceInStrings(child, old, replacement)
		}
		return children
	default:
		return value
	}
}
