package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

// colours holds the ANSI colour of a diff's line by its first character.
var colours = map[byte]string{'-': "31", '+': "32", '~': "33"}

// textReporter prints a line for each object, and in a plan its diff. Warnings and errors go to stderr.
type textReporter struct {
	system
	plan bool
	// manager is our own field manager, which a diff need not name.
	manager string
}

func (t textReporter) report(r reconcile.Result, failure error) error {
	return t.write(t.describe(r), r, failure)
}

func (t textReporter) reportMember(m reconcile.MemberResult) error {
	return t.write(t.describeAs(t.memberOutcome(m), m.Result), m.Result, m.Err)
}

func (t textReporter) write(description string, r reconcile.Result, failure error) error {
	var err error
	if failure == nil {
		_, err = io.WriteString(t.stdout, description)
	} else {
		fmt.Fprintln(t.stderr, "error:", printable(failure.Error()))
	}
	for _, warning := range r.Warnings {
		t.warn(r.Ref.String() + ": " + warning)
	}
	return err
}

func (t textReporter) describe(r reconcile.Result) string { return t.describeAs(t.outcome(r), r) }

func (t textReporter) describeAs(outcome string, r reconcile.Result) string {
	var b strings.Builder
	b.WriteString(printable(r.Ref.String()+" "+outcome) + "\n")
	if t.plan {
		for _, change := range r.Changes {
			t.writeChange(&b, change)
		}
	}
	return b.String()
}

func (t textReporter) outcome(r reconcile.Result) string {
	action := string(r.Action)
	if t.plan && r.Action != reconcile.Unchanged {
		action = "would be " + action
	}
	switch r.Action {
	case reconcile.Unchanged:
		return action
	case reconcile.Skipped:
		return action + ": " + r.Reason
	case reconcile.Deleted:
		return action + ": run again to create it anew, once the old object is gone"
	default:
		return strings.TrimSuffix(action+" ("+string(r.Strategy)+")", " ()")
	}
}

// memberOutcome adds the state to the action, as in "created (ssa), waiting: it has not completed".
func (t textReporter) memberOutcome(m reconcile.MemberResult) string {
	state, mood := string(m.State), ""
	if m.Message != "" {
		state += ": " + m.Message
	}
	if t.plan {
		mood = "would be "
	}
	isRemoved := m.State == reconcile.StateGone || m.State == reconcile.StateDeleting
	// A plan has no deletion to wait for.
	deletionIsOver := m.State == reconcile.StateGone || (t.plan && m.State == reconcile.StateDeleting)
	switch {
	case m.State == reconcile.StateReleased:
		// The library's message starts by saying "released" again.
		return mood + strings.Replace(state, ": it is released instead", " instead", 1)
	case m.Action == reconcile.Deleted && deletionIsOver:
		return mood + "deleted"
	case m.Action == "", isRemoved:
		return state
	case t.plan:
		// What is not written has no readiness to tell of.
		return t.outcome(m.Result)
	case m.Action == reconcile.Deleted:
		return "deleted, " + state
	default:
		return t.outcome(m.Result) + ", " + state
	}
}

func (t textReporter) writeChange(b *strings.Builder, change merge.Change) {
	heading := "~ " + change.Path
	switch {
	case change.From == nil && change.To != nil:
		heading = "+ " + change.Path
	case change.From != nil && change.To == nil:
		heading = "- " + change.Path
	}
	if change.Manager != "" && change.Manager != t.manager {
		heading += " (owned by " + change.Manager + ")"
	}
	b.WriteString("  " + t.paint(heading) + "\n")
	for _, text := range diff(change.From, change.To) {
		b.WriteString("      " + t.paint(text) + "\n")
	}
}

func (t textReporter) paint(text string) string {
	text = printable(text)
	if colour := colours[text[0]]; t.colour && colour != "" {
		return "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	return text
}
