package reconcile

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/printable"
	"github.com/kconverge/kconverge/internal/set"
)

// SetResult says how far a set has come. It is filled in beside an error too.
type SetResult struct {
	// Done is true if every member is ready and nothing is left to prune, but for former members that
	// may stay in use for ever. From DeleteSet it is true if all are gone.
	Done bool `json:"done"`
	// Message says what the set waits for, what has failed, or what stays in use. Its length is bounded,
	// and it stays the same while the cause does, so it can go into a status.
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
	scheme     *runtime.Scheme
}

// Member returns the result of the member that was added as obj. Another object of the same kind,
// namespace and name finds it too. It is false for any other object, also for a former member.
func (r SetResult) Member(obj Object) (MemberResult, bool) {
	if intent.IsNil(obj) {
		return MemberResult{}, false
	}
	// Only the object itself finds an invalid member, or tells two apart that differ by WithNamespace.
	isPointer := reflect.TypeOf(obj).Kind() == reflect.Pointer
	i := slices.IndexFunc(r.Members, func(m MemberResult) bool { return isPointer && m.added == obj })
	if i < 0 {
		if id, err := intent.Identify(obj, "", cmp.Or(r.scheme, scheme.Scheme)); err == nil {
			i = slices.IndexFunc(r.Members, func(m MemberResult) bool { return m.hasIdentity(id) })
		}
	}
	if i < 0 {
		return MemberResult{}, false
	}
	return r.Members[i], true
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
	// StateBlocked means that its turn has not come, or that a former member is still in use.
	StateBlocked State = "blocked"
	// StateDeleting means that a former member is terminating.
	StateDeleting State = "deleting"
	// StateGone means that a former member no longer exists.
	StateGone State = "gone"
	// StateReleased means that a former member still exists, and is no longer the set's.
	//
	// It has lost its marker, and its references to the owner and to former members that are deleted. One that had
	// no marker, is controlled by another owner, or last had disable-reconciliation is not touched at all.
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

	// added is the object that Set.Add got. It is nil for a former member.
	added Object
}

// hasIdentity accepts any API version, and both the namespace that the member was given and the one that it got.
func (r MemberResult) hasIdentity(id intent.Identity) bool {
	if r.Ref.Name != id.Name || schema.FromAPIVersionAndKind(r.Ref.APIVersion, r.Ref.Kind).GroupKind() != id.Kind.GroupKind() {
		return false
	}
	return r.Ref.Namespace == id.Namespace || (!intent.IsNil(r.added) && r.added.GetNamespace() == id.Namespace)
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
		reason: internal.Reason, generation: internal.Generation, scheme: a.opts.Scheme,
	}
	for i := range result.Members {
		result.Members[i].added = spec.Members[i].Object
	}
	if len(errs) == 0 {
		return result, nil
	}
	if IsTerminal(errs) {
		result.RequeueAfter = 0
	}
	return result, errs
}
