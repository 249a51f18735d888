package doccheck

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	fence      = regexp.MustCompile("^(`{3,}|~{3,})\\s*([^`\\s]*)[^`]*$")
	codeSpan   = regexp.MustCompile("`[^`]*`")
	linkTarget = regexp.MustCompile(`\]\(<?([^)>\s]+)|^\[[^^\]][^\]]*\]:\s*(\S+)`)
	heading    = regexp.MustCompile(`^#{1,6}\s+(.*)`)
	// notInAnchor is what GitHub drops from a heading, the targets of its links included.
	notInAnchor = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// page is what the checks need of a Markdown file.
type page struct {
	blocks  []block
	links   []link
	anchors map[string]bool
}

type block struct {
	line            int
	fence, language string
	// lines are trimmed, and text is as it was written.
	lines []string
	text  string
}

type link struct {
	line   int
	target string
}

func parse(text string) page {
	p := page{anchors: map[string]bool{}}
	var open *block
	for i, written := range slices.Collect(strings.Lines(text)) {
		line := strings.TrimSpace(written)
		marker := fence.FindStringSubmatch(line)
		switch {
		case open == nil && marker == nil:
			p.addProse(i+1, line)
		case open == nil:
			p.blocks = append(p.blocks, block{line: i + 1, fence: marker[1], language: strings.ToLower(marker[2])})
			open = &p.blocks[len(p.blocks)-1]
		case marker != nil && marker[2] == "" && strings.HasPrefix(marker[1], open.fence):
			open = nil
		default:
			open.lines = append(open.lines, line)
			open.text += written
		}
	}
	return p
}

func (p *page) addProse(number int, line string) {
	for _, match := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
		p.links = append(p.links, link{number, match[1] + match[2]})
	}
	if match := heading.FindStringSubmatch(line); match != nil {
		p.addAnchor(strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
}

// addAnchor numbers a heading that repeats.
func (p *page) addAnchor(name string) {
	anchor := name
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprint(name, "-", n)
	}
	p.anchors[anchor] = true
}

func trimmedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}
