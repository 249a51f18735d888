package set

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/printable"
)

// State is how far a member has come. The values are those of reconcile.State.
type State string

// The states.
const (
	Ready    State = "ready"
	Waiting  State = "waiting"
	Failed   State = "failed"
	Blocked  State = "blocked"
	Deleting State = "deleting"
	Gone     State = "gone"
	Released State = "released"
)

// MemberResult is what became of one current or former member.
type MemberResult struct {
	Outcome converge.Outcome
	State   State
	Message string
	Err     error
}

func (r *MemberResult) fail(err error) { r.State, r.Message, r.Err = Failed, err.Error(), err }

// The reasons of a set's condition.
const (
	ReasonReady       = "Ready"
	ReasonProgressing = "Progressing"
	ReasonFailed      = "Failed"
	ReasonPaused      = "Paused"
	ReasonDeleting    = "Deleting"
)

// Result is what became of a set.
type Result struct {
	// Name names the set, if there is an Err.
	Name string
	Done bool
	// Generation is the parent's.
	Generation int64
	// Reason is that of the set's condition.
	Reason           string
	Message          string
	Members, Removed []MemberResult
	RequeueAfter     time.Duration
	// Err is about the set as a whole. Each member's error is in its own result.
	Err error
}

// halt ends a pass that must do nothing, though nothing is wrong with it.
type halt struct {
	message string
	paused  bool
}

func (h *halt) Error() string { return h.message }

const (
	// afterWrite is the RequeueAfter of a pass that wrote something. Much is ready or gone at once.
	afterWrite = time.Second
	// whileWaiting is that of any other pass that is not done. A watch usually comes first.
	whileWaiting = 5 * time.Second
)

func (p *pass) result(err error) Result {
	r := Result{Generation: p.generation(), Members: make([]MemberResult, len(p.members)), Removed: p.removed}
	for i := range p.members {
		r.Members[i] = p.members[i].result
	}
	var halted *halt
	if !errors.As(err, &halted) {
		r.Err = err
	}
	if r.Err != nil {
		r.Name = p.name()
	}
	var failures, waits []string
	delay := whileWaiting
	for _, results := range [][]MemberResult{r.Members, r.Removed} {
		for i := range results {
			m := &results[i]
			switch m.State {
			case Failed:
				failures = append(failures, Describe(m.Outcome.Identity)+": "+m.Message)
			case Waiting, Deleting:
				waits = append(waits, Describe(m.Outcome.Identity)+": "+m.Message)
			default:
			}
			if m.Outcome.Action.IsWrite() {
				delay = afterWrite
			}
			r.RequeueAfter = converge.Sooner(r.RequeueAfter, m.Outcome.RequeueAfter)
		}
	}

	switch {
	case r.Err != nil:
		r.Reason, r.Message = ReasonFailed, bounded([]string{r.Err.Error()})
	case halted != nil && halted.paused:
		// Resuming it changes the parent, which brings the next call.
		r.Reason, r.Message = ReasonPaused, halted.message
		return r
	case len(failures) > 0:
		r.Reason, r.Message = ReasonFailed, bounded(failures)
	case halted != nil:
		r.Reason, r.Message = ReasonProgressing, halted.message
	case !p.finished:
		r.Reason, r.Message = ReasonProgressing, "waiting for "+bounded(waits)
	default:
		r.Reason, r.Done = ReasonReady, true
	}
	if p.tearingDown && r.Reason != ReasonFailed {
		r.Reason = ReasonDeleting
	}
	if !r.Done {
		r.Message += p.whatInventoryHolds()
		r.RequeueAfter = converge.Sooner(r.RequeueAfter, delay)
	}
	return r
}

// resultWithoutApplying is result for an Apply that never came to its members. Each still has its
// place in it, since callers pick them by their position.
func (p *pass) resultWithoutApplying(err error, why string) Result {
	r := p.result(err)
	for _, given := range p.spec.Members {
		// A fault in a member must not hold up a teardown. As much of its name as is known will do.
		id, _ := intent.Identify(given.Object, "", p.converger.Config.Scheme)
		r.Members = append(r.Members, MemberResult{Outcome: converge.Outcome{Identity: id}, State: Blocked, Message: why})
	}
	return r
}

// bounded joins the first few causes, so that the message fits into a condition.
func bounded(causes []string) string {
	const most, longest = 3, 1000
	shown := slices.Clone(causes[:min(len(causes), most)])
	for i, cause := range shown {
		if len(cause) > longest {
			shown[i] = strings.ToValidUTF8(cause[:longest], "") + "…"
		}
	}
	if len(causes) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(causes)-most))
	}
	return strings.Join(shown, "; ")
}

// Describe names an object for messages, as in "Deployment shop/web".
func Describe(id intent.Identity) string {
	return printable.Object(id.Kind.Kind, id.Namespace, id.Name)
}
