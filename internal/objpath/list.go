package objpath

import (
	"fmt"
	"strings"

	"github.com/kconverge/kconverge/internal/limits"
)

// ParseList reads paths that are separated by commas or line breaks.
func ParseList(list string) ([]Path, error) {
	var paths []Path
	for list != "" {
		var text string
		text, list = cutEntry(list)
		if strings.TrimSpace(text) == "" {
			continue
		}
		if len(paths) == limits.Paths {
			return nil, fmt.Errorf("more paths than the limit of %d; cover several with [*] or their parent", limits.Paths)
		}
		path, err := Parse(text)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// cutEntry splits a list after its first path. A comma inside brackets or quotes is part of the path.
func cutEntry(list string) (first, rest string) {
	var quote byte
	bracketed := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case bracketed && (c == '"' || c == '\''):
			quote = c
		case c == '[' || c == ']':
			bracketed = c == '['
		case !bracketed && (c == ',' || c == '\n' || c == '\r'):
			return list[:i], list[i+1:]
		}
	}
	return list, ""
}
