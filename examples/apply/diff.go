package main

import (
	"fmt"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"go.yaml.in/yaml/v3"
)

const contextLines = 2

// diff compares two values line by line, so that one edit in a long config file shows as one edit.
// Each line starts with -, + or a space.
func diff(from, to any) []string {
	before, after := yamlLines(from), yamlLines(to)
	var out []string
	for i, hunk := range difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines) {
		if i > 0 {
			out = append(out, "  ...")
		}
		for _, op := range hunk {
			if op.Tag == 'e' {
				out = appendMarked(out, "  ", before[op.I1:op.I2])
				continue
			}
			out = appendMarked(out, "- ", before[op.I1:op.I2])
			out = appendMarked(out, "+ ", after[op.J1:op.J2])
		}
	}
	if out == nil {
		// A Secret's values differ, but read alike once they are masked.
		return appendMarked(appendMarked(nil, "- ", before), "+ ", after)
	}
	return out
}

func appendMarked(out []string, mark string, lines []string) []string {
	for _, text := range lines {
		out = append(out, mark+text)
	}
	return out
}

func yamlLines(value any) []string {
	if value == nil {
		return nil
	}
	// YAML would put text with a tab or a trailing space on one quoted line.
	if text, _ := value.(string); strings.Contains(text, "\n") {
		return strings.Split(text, "\n")
	}
	var b strings.Builder
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return []string{fmt.Sprint(value)}
	}
	return strings.Split(strings.TrimSuffix(b.String(), "\n"), "\n")
}
