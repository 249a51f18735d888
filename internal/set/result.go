package set

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// MemberResult is what became of one current or former member.
type MemberResult struct {
	Outcome converge.Outcome
	plan.Verdict
}

func (r *MemberResult) cause() string {
	return inventory.KeyOf(r.Outcome.Identity).String() + ": " + r.Message
}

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

	written []Revision
}

const (
	// afterWrite is the RequeueAfter of a pass that wrote something. Much is ready or gone at once.
	afterWrite = time.Second
	// whileWaiting is that of any other pass that is not done. A watch usually comes first.
	whileWaiting = 5 * time.Second
)

func (in *input) result(view *plan.View, finish plan.Finish) Result {
	r := Result{Generation: in.want.Passed.Generation, Err: finish.Err, Members: in.memberResults(view, finish), written: in.written}
	var failures, waits, staying []string
	for _, removal := range finish.Removed {
		result := MemberResult{Outcome: outcomeOf(removal, view.Attempts[removal.Key]), Verdict: removal.Verdict}
		if r.Removed = append(r.Removed, result); removal.Lasts {
			staying = append(staying, result.cause())
		} else if removal.InUse {
			waits = append(waits, result.cause())
		}
	}
	delay := whileWaiting
	for _, results := range [][]MemberResult{r.Members, r.Removed} {
		for i := range results {
			m := &results[i]
			switch m.State {
			case plan.Failed:
				failures = append(failures, m.cause())
			case plan.Waiting, plan.Deleting:
				waits = append(waits, m.cause())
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
		r.Name, r.Reason, r.Message = in.name(), ReasonFailed, Bounded([]string{r.Err.Error()})
	case finish.Paused:
		// Resuming it changes the parent, which brings the next call.
		r.Reason, r.Message = ReasonPaused, finish.Halt
		return r
	case len(failures) > 0:
		r.Reason, r.Message = ReasonFailed, Bounded(failures)
	case finish.Halt != "":
		r.Reason, r.Message = ReasonProgressing, finish.Halt
	case !finish.Done:
		r.Reason, r.Message = ReasonProgressing, "waiting for "+Bounded(waits)
	default:
		r.Reason, r.Message, r.Done = ReasonReady, Bounded(staying), true
	}
	if in.want.Teardown && r.Reason != ReasonFailed {
		r.Reason = ReasonDeleting
	}
	if finish.Remark != "" {
		r.Message += "; " + finish.Remark
	}
	if !r.Done {
		r.RequeueAfter = converge.Sooner(r.RequeueAfter, delay)
	}
	return r
}

// memberResults has a result for each member of an Apply, however early it has ended, since callers
// pick them by their position.
func (in *input) memberResults(view *plan.View, finish plan.Finish) []MemberResult {
	if in.want.Explicit {
		return nil
	}
	for i := range in.results {
		r := &in.results[i]
		r.Verdict = plan.Verdict{State: plan.Blocked, Message: "its turn has not come"}
		switch {
		case in.members == nil:
			// As much of its name as is known will do.
			r.Outcome.Identity, _ = intent.Identify(in.spec.Members[i].Object, "", in.converger.Config.Scheme)
		case in.want.Teardown:
			r.Message = "it is not applied, because the parent is being deleted"
		case in.members[i].fault != nil:
			r.Verdict = plan.Failure(in.members[i].fault)
		case view.Members != nil && view.Members[i].Phase == plan.Settled:
			r.Verdict = view.Members[i].Verdict
		default:
			r.Outcome = converge.Outcome{Identity: r.Outcome.Identity}
		}
		if verdict, isCorrected := finish.Verdicts[i]; isCorrected {
			r.Verdict = verdict
		}
	}
	return in.results
}

// outcomeOf says what was done to a former member. attempt is its last change, or zero.
func outcomeOf(removal plan.Removal, attempt plan.Attempt) converge.Outcome {
	outcome := converge.Outcome{Identity: removal.In(removal.Version)}
	switch {
	case attempt.Verb == plan.Delete && attempt.Err == nil:
		outcome.Action, outcome.Reason = converge.Deleted, "propagation is "+string(attempt.Propagation)
	case removal.State == plan.Blocked, removal.State == plan.Failed:
	case attempt.Why != "" && attempt.Err == nil:
		outcome.Action = converge.Updated
	case removal.Paused:
		outcome.Action = converge.Skipped
	default:
		outcome.Action = converge.Unchanged
	}
	if removal.State == plan.Released {
		outcome.Reason = removal.Message
	}
	return outcome
}

func (in *input) name() string {
	name := "set"
	if given := in.spec.Name.Name; given != "" {
		name += fmt.Sprintf(" %q", given)
	}
	if parent := in.want.Parent; parent != nil {
		name += " of " + inventory.KeyOf(parent.Identity).String()
	}
	return name
}

// Bounded joins the first few causes, so that the message fits into a condition.
func Bounded(causes []string) string {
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
