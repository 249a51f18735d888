package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Text from a manifest or a server may hold characters that a terminal would obey instead of showing,
// such as control characters and bidirectional marks.

// printable escapes them as Go source would.
func printable(text string) string {
	return escapeHidden(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// printableJSON escapes those that encoding/json leaves raw.
func printableJSON(data []byte) string {
	return escapeHidden(string(data), func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func escapeHidden(text string, escape func(rune) string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(escape(r))
		}
	}
	return b.String()
}
