package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kconverge/kconverge/reconcile"
)

// eraseLine moves the cursor to the start of its line, and erases that line.
const eraseLine = "\r\x1b[K"

// progressLine is one line of a terminal that is drawn again after each call on a set.
type progressLine struct {
	out io.Writer
	// width is the terminal's. With none, nothing is drawn.
	width   func() int
	isShown bool
}

func (p *progressLine) show(result reconcile.SetResult, elapsed time.Duration) {
	if p.width == nil {
		return
	}
	all := slices.Concat(result.Members, result.Removed)
	left := len(all) - count(all, reconcile.StateReady, reconcile.StateGone, reconcile.StateReleased)
	text := []rune(printable(fmt.Sprintf("%s, %d to go: %s", elapsed.Truncate(time.Second), left, result.Message)))
	// A line that wraps could not be erased whole.
	if room := p.width() - 1; len(text) > room && room > 0 {
		text = append(text[:room-1], '…')
	}
	fmt.Fprint(p.out, eraseLine, string(text))
	p.isShown = true
}

func (p *progressLine) clear() {
	if p.isShown {
		fmt.Fprint(p.out, eraseLine)
	}
}
