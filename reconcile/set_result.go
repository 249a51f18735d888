package reconcile

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/set"
)

// SetResult says how far a set has come. It is filled in beside an error too.
type SetResult struct {
	// Done is true if every member is ready and nothing is left to prune. From DeleteSet it is true
	// if all are gone.
	Done bool `json:"done"`
	// Message says what the set waits for, or what has failed. Its length is bounded, and it stays the
	// same while the cause does, so it can go into a status.
	Message string `json:"message,omitempty"`
	// Members has one result for each Add, in that order, also beside an error. While the parent is
	// being deleted, each is [StateBlocked] and Removed says what goes. From DeleteSet it is empty.
	Members []MemberResult `json:"members,omitempty"`
	// Removed are the former members.
	Removed []MemberResult `json:"removed,omitempty"`
	// RequeueAfter is when to call again. It is zero if there is no need, as beside a terminal error.
	RequeueAfter time.Duration `json:"requeueAfter,omitempty"`

	reason     string
	generation int64
}

// Condition returns the result as a condition for the parent's status, with the parent's generation.
// Pass it to meta.SetStatusCondition, which sets its time.
//
// It is True with the reason Ready, or False with the reason Progressing, Failed, Paused or Deleting.
func (r SetResult) Condition(conditionType string) metav1.Condition {
	condition := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, Reason: cmp.Or(r.reason, set.ReasonProgressing),
		Message: r.Message, ObservedGeneration: r.generation,
	}
	if r.reason == set.ReasonReady {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// State is how far one member of a set has come.
type State string

const (
	// StateReady means that the member is applied and ready.
	StateReady State = "ready"
	// StateWaiting means that the member may become ready by itself.
	StateWaiting State = "waiting"
	// StateFailed means that it could not be applied or removed, or that its own status reports a failure.
	StateFailed State = "failed"
	// StateBlocked means that its turn has not come.
	StateBlocked State = "blocked"
	// StateDeleting means that a former member is terminating.
	StateDeleting State = "deleting"
	// StateGone means that a former member no longer exists.
	StateGone State = "gone"
	// StateReleased means that a former member still exists, and is no longer the set's.
	StateReleased State = "released"
)

// MemberResult is what became of one member, or former member, of a set.
type MemberResult struct {
	// Result has no Action if the member's turn has not come, or it could not be written.
	Result
	State State `json:"state"`
	// Message says why it is in that state. It is empty for StateReady and StateGone.
	Message string `json:"message,omitempty"`
	// Err is the member's part of the error that the call returns.
	Err error `json:"-" yaml:"-"`
}

// String returns one line, such as "Deployment shop/web updated (ssa), waiting: it is rolling out".
func (r MemberResult) String() string {
	text := r.Result.String() + ", " + string(r.State)
	if r.Message != "" {
		text += ": " + r.Message
	}
	return text
}

func (a *Applier) setResultOf(ctx context.Context, spec set.Spec, internal set.Result) (SetResult, error) {
	var errs setErrors
	if internal.Err != nil {
		errs = append(errs, &objectError{printable.String(internal.Name), internal.Err})
	}
	convert := func(members []set.MemberResult) []MemberResult {
		if len(members) == 0 {
			return nil
		}
		results := make([]MemberResult, len(members))
		for i := range members {
			m, r := &members[i], &results[i]
			r.Result, r.State, r.Message = a.resultOf(m.Outcome), State(m.State), printable.String(m.Message)
			if r.Err = errorAbout(r.Ref, m.Err); r.Err != nil {
				errs = append(errs, r.Err)
			}
			if wasTried := r.Action != "" || r.Err != nil; wasTried && !spec.DryRun {
				a.report(ctx, r.Result, r.Err)
			}
		}
		return results
	}
	result := SetResult{
		Done: internal.Done, Message: printable.String(internal.Message), RequeueAfter: internal.RequeueAfter,
		Members: convert(internal.Members), Removed: convert(internal.Removed),
		reason: internal.Reason, generation: internal.Generation,
	}
	if len(errs) == 0 {
		return result, nil
	}
	if IsTerminal(errs) {
		result.RequeueAfter = 0
	}
	return result, errs
}
