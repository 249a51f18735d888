package converge

import (
	"errors"
	"fmt"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/observe"
)

// situation is all that a call knows. Its methods are the core of prepare: they make no request and do
// not change it.
type situation struct {
	intent  *intent.Intent
	policy  *Policy
	subject observe.Subject
	kind    kind
	reading
	decision intent.Decision
	ties     intent.Ties
	// revision is set only for the purpose Revise.
	revision *Revision
}

// decided returns the Outcome as it is before anything is planned.
func (s *situation) decided() Outcome {
	directives := &s.decision.Directives
	outcome := Outcome{
		Identity: s.intent.Identity, Strategy: s.decision.Strategy, Reason: s.decision.Reason,
		DeletionStrategy: directives.DeletionStrategy, Paused: directives.DisableReconciliation,
	}
	if s.intent.Purpose != intent.Delete {
		outcome.RequeueAfter = directives.ReconcileInterval
	}
	outcome.Warn(directives.Warnings...)
	outcome.Warn(s.warnings...)
	return outcome
}

// isAnotherObject reports whether the caller's object was read from the cluster, and the live one is
// a later object of the same name.
func (s *situation) isAnotherObject() bool {
	return s.intent.UID != "" && s.intent.UID != s.live.UID()
}

var strategies = map[annotations.Strategy]engine.Strategy{
	annotations.SSA: engine.SSA, annotations.Merge: engine.Merge, annotations.Replace: engine.Replace,
}

// input gathers all that the engine needs for a plan, but for the kind's type.
func (s *situation) input() (input engine.Input, err error) {
	in := s.intent
	input = engine.Input{
		Kind: in.Kind.GroupKind(), Live: s.live.Object(), LiveIn: s.inVersion, Strategy: strategies[s.decision.Strategy],
		Manager: in.Manager, Part: in.Purpose.Part(), StatusSubresource: s.writesStatusSubresource(),
		Ignore: in.Ignore, SetIfAbsent: in.SetIfAbsent, AdoptFinalizers: in.AdoptFinalizers,
		Fails: s.policy.Fails, Yields: s.policy.Yields, ForcesByName: s.policy.ForcesByName,
		Replicas: s.kind.replicasField(s.live), Admitted: s.admitted, Unremovable: s.unremovable, GoneVersions: s.goneVersions,
	}
	input.InCallersType = in.InCallersType(input.Live)
	input.Adopt, input.AdoptPatches = in.Adoptions()
	if input.Desired, err = s.decision.Desired(); err != nil {
		return input, err
	}
	err = s.ties.Bind(&input)
	return input, in.Fault(err)
}

// plan is engine.Compute. To a record that is too large it adds the way out, which depends on why the
// write needs a record.
func (s *situation) plan(input engine.Input) (*engine.Plan, error) {
	plan, err := engine.Compute(input)
	if errors.Is(err, fields.ErrRecordTooLarge) {
		err = fmt.Errorf("%w; split the object%s", err, s.wayAroundRecord())
	}
	return plan, err
}

func (s *situation) wayAroundRecord() string {
	in := s.intent
	recordKey := fields.RecordKey(in.Manager)
	switch strategy := s.decision.Strategy; {
	case strategy == annotations.Replace:
		return fmt.Sprintf(", or leave out %s and %s, since server-side apply needs no record",
			in.DirectiveKey(annotations.KeyReplace), annotations.KeyReplaceWhen)
	case s.policy.DisablesSSA(in.Kind.GroupKind()):
		return ", or turn DisableSSA and DisableSSAFor off for this kind, since server-side apply needs no record"
	case strategy == annotations.Merge, !s.live.Exists():
		// The server leaves no choice.
		return ""
	case s.live.Annotation(recordKey) != "":
		return fmt.Sprintf(", or remove the annotation %s that an earlier merge or replace left; "+
			"the fields that those wrote are then no longer pruned", recordKey)
	default:
		return ", or do with a smaller manifest what only a merge can do, such as a write that takes over another manager's fields"
	}
}
