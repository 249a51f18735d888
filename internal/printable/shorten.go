package printable

import (
	"fmt"
	"strings"
)

// List joins the first few of many items, and counts the rest.
func List(items []string) string {
	const most = 10
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Paths is List for the paths of fields, each in backquotes.
func Paths(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = "`" + path + "`"
	}
	return List(quoted)
}

// Abridge cuts the middle from a long message, such as a refusal that quotes a whole pod template.
func Abridge(message string) string {
	const end = 200
	if len(message) <= 3*end {
		return message
	}
	return strings.ToValidUTF8(message[:end]+" … "+message[len(message)-end:], "")
}
