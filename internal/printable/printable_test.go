package printable_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/printable"
)

func TestString(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "",
		`plain "text" \n`:       `plain "text" \n`,
		"größe 大小 \ufffd\u00a0": "größe 大小 \ufffd\u00a0",
		"a\x1b[2Jb":             `a\x1b[2Jb`,
		"a\r\n\t\x00\x7f":       `a\r\n\t\x00\x7f`,
		"csi\u009b":             `csi\u009b`,
		"\u202egpj.exe\u2066":   `\u202egpj.exe\u2066`,
		"line\u2028":            `line\u2028`,
		"bad\xff\xc3":           `bad\xff\xc3`,
	} {
		assert.Equal(t, want, printable.String(text))
	}
}

func TestPlainTextIsNotCopied(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, func() { printable.String("größe of the object") }))
}
