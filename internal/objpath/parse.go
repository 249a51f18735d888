package objpath

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/printable"
)

// rootName is the object itself, as in CEL. A path may start with it.
const rootName = "self"

var errPathTooLong = fmt.Errorf("a path is longer than the limit of %d bytes; shorten it", limits.PathBytes)

// Parse reads one path.
func Parse(text string) (Path, error) {
	text = strings.TrimSpace(text)
	if len(text) > limits.PathBytes {
		return Path{}, errPathTooLong
	}
	p := parser{text: text, rest: text}
	path := p.path()
	if p.err != nil {
		return Path{}, p.err
	}
	// Escapes can make the canonical spelling the longer one, and it must parse too.
	if len(path.String()) > limits.PathBytes {
		return Path{}, errPathTooLong
	}
	return path, nil
}

// MustParse is Parse for a constant. It panics if the text is not a path.
func MustParse(text string) Path {
	path, err := Parse(text)
	if err != nil {
		panic(err)
	}
	return path
}

// parser keeps its first error and then discards the rest of the text. So its methods need not check for
// an error after each step.
type parser struct {
	text, rest string
	err        error
}

func (p *parser) fail(wayOut string) {
	if p.err == nil {
		position := utf8.RuneCountInString(p.text[:len(p.text)-len(p.rest)]) + 1
		p.err = fmt.Errorf("path `%s`, position %d: %s", printable.String(p.text), position, wayOut)
	}
	p.rest = ""
}

func (p *parser) path() Path {
	var steps []Step
	if first := p.span(isNameChar); first != "" && first != rootName {
		steps = append(steps, Step{Kind: Field, Name: first})
	}
	for p.rest != "" {
		if len(steps) == limits.PathSteps {
			p.fail(fmt.Sprintf("more steps than the limit of %d; name a parent field", limits.PathSteps))
		}
		steps = append(steps, p.step())
	}
	if len(steps) == 0 {
		p.fail("it names no field; write one as in spec.replicas")
	}
	return Path{steps}
}

func (p *parser) step() Step {
	if p.take("[") || p.take(".[") {
		s := p.selector()
		p.skipSpace()
		if !p.take("]") {
			p.fail(`expected ]; put a key or value that has other characters in quotes, as in ["a.b/c"]`)
		}
		return s
	}
	if !p.take(".") {
		p.fail(`expected . or [; write a key that has other characters as in labels["a.b/c"]`)
	}
	name := p.span(isNameChar)
	if name == "" {
		p.fail(`expected a field name; write any other key as ["a.b/c"], and every item as [*]`)
	}
	return Step{Kind: Field, Name: name}
}

// selector reads the text between brackets.
func (p *parser) selector() Step {
	p.skipSpace()
	if p.take("*") {
		return Step{Kind: All}
	}
	start := p.rest
	word, quoted := p.word(isNameChar)
	if strings.HasPrefix(p.rest, "=") {
		p.rest = start
		return p.match()
	}
	if quoted {
		return Step{Kind: Field, Name: word}
	}
	index, err := strconv.ParseUint(word, 10, 31)
	if err != nil {
		p.rest = start
		p.fail(`expected a quoted key, an index from 0, * or a match, as in ["key"], [2], [*] or [name="web"]`)
	}
	return Step{Kind: Index, index: int(index)}
}

func (p *parser) match() Step {
	first := p.pair()
	s := Step{Kind: Match, Name: first.name, value: first.value}
	for p.take(",") {
		s.also = append(s.also, p.pair())
	}
	return s
}

func (p *parser) pair() pair {
	name, quoted := p.word(isNameChar)
	lacksName := name == "" && !quoted
	if lacksName || !p.take("=") {
		p.fail(`expected a field and its value, as in [name="web"]`)
	}
	value, quoted := p.word(func(c rune) bool { return isNameChar(c) || c == '.' || c == '+' })
	if value == "" && !quoted {
		p.fail(`expected a value after one =, as in [name="web"] or [port=80]`)
	}
	return pair{name, value}
}

// word reads a quoted text, or else the characters for which bare is true. It skips the space around them.
func (p *parser) word(bare func(rune) bool) (text string, quoted bool) {
	p.skipSpace()
	defer p.skipSpace()
	for _, quote := range []string{`"`, `'`} {
		if p.take(quote) {
			return p.until(quote), true
		}
	}
	return p.span(bare), false
}

func (p *parser) until(quote string) string {
	var text []byte
	for !p.take(quote) {
		switch {
		case p.rest == "":
			p.fail("the quote is never closed; add " + quote)
			return ""
		case p.rest[0] == '\\':
			text = p.escape(text)
		default:
			text, p.rest = append(text, p.rest[0]), p.rest[1:]
		}
	}
	return string(text)
}

func (p *parser) escape(text []byte) []byte {
	if p.take(`\'`) {
		return append(text, '\'')
	}
	r, multibyte, rest, err := strconv.UnquoteChar(p.rest, '"')
	if err != nil {
		p.fail(`unknown escape; write a backslash as \\`)
		return text
	}
	p.rest = rest
	if multibyte {
		return utf8.AppendRune(text, r)
	}
	return append(text, byte(r))
}

// take reads the prefix if the rest of the text starts with it.
func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// span reads characters for as long as the test is true.
func (p *parser) span(test func(rune) bool) string {
	start := p.rest
	p.rest = strings.TrimLeftFunc(start, test)
	return start[:len(start)-len(p.rest)]
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }
