package printable_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/printable"
)

func TestList(t *testing.T) {
	for letters, want := range map[string]string{
		"":             "",
		"a":            "a",
		"abcdefghij":   "a, b, c, d, e, f, g, h, i, j",
		"abcdefghijkl": "a, b, c, d, e, f, g, h, i, j and 2 more",
	} {
		assert.Equal(t, want, printable.List(strings.Split(letters, "")))
	}
}

func TestAbridgeKeepsBothEnds(t *testing.T) {
	short := strings.Repeat("a", 600)
	assert.Equal(t, short, printable.Abridge(short))

	abridged := printable.Abridge("the field" + strings.Repeat("大", 1000) + "is immutable")
	assert.Regexp(t, `^the field大+ … 大+is immutable$`, abridged)
	assert.True(t, utf8.ValidString(abridged), "no character is cut in two")
	assert.Less(t, len(abridged), len(short))
}
