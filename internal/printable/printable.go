// Package printable makes text from manifests and servers safe to show on a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// String escapes, as Go source would, whatever a terminal might obey instead of showing: control
// characters (line breaks too), bidirectional marks and invalid UTF-8. Other text comes back as it
// is, without allocation.
func String(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, hidden) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		char := s[:size]
		if hidden(r) || !utf8.ValidString(char) {
			char = strings.Trim(strconv.Quote(char), `"`)
		}
		b.WriteString(char)
		s = s[size:]
	}
	return b.String()
}

func hidden(r rune) bool { return !strconv.IsGraphic(r) }
