package converge

import (
	"errors"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/printable"
)

// question is a fact that only a read or a dry run can give. Each is asked at most once of a plan.
type question int

const (
	// askEarlierVersions is for the object in the API versions in which we applied it before.
	askEarlierVersions question = iota
	// askKind is for a custom kind's current subresources and schema.
	askKind
	// askScale is for the field of a custom kind's replica count.
	askScale
	// askCapabilities is for what the client can do.
	askCapabilities
	// askNewObject is for whether a new object would be valid, and may take the place of the live one.
	askNewObject
	// askDryRun is for what the request would really change.
	askDryRun
)

func (question) isStep() {}

// judge says what becomes of a planned update: it is sent, is not needed, is refused, or raises a
// question. The first rule that applies wins.
func (s *situation) judge(u *update, can cluster.Capabilities) step {
	plan := u.plan
	misspelt := plan.CheckPaths(s.intent.IsForAnotherMember)
	// A call that is about to be skipped, or to fail on a conflict, writes nothing.
	willNotWrite := plan.Verdict != engine.Same && (u.hasStaleCopy || len(plan.Conflicts) > 0)
	switch {
	case len(plan.EarlierVersions) > 0 && s.inVersion == nil:
		// A field that the cache hides would look as if it had moved.
		return s.onServersObject(askEarlierVersions)
	case s.reliesOnKind(plan):
		return askKind
	case s.mayRemoveReplicas(plan):
		return askScale
	case !u.trustsVerdict:
		return readFromServer
	case misspelt != nil:
		return failure{misspelt}
	case plan.HandOver != nil && !s.triedHandOver && !willNotWrite:
		// The patch replaces managedFields whole, so it must not rest on what a cache may have stripped.
		return s.onServersObject(handOver{*plan.HandOver})
	case len(plan.Immutable) > 0 && can.UpdateRules:
		return s.judgeDropped(plan, can)
	case plan.Verdict == engine.Same, u.chasesGeneration:
		return settled{action: Unchanged, live: s.live, matches: plan}
	}

	refused := s.whyNotWrite(u)
	if refused != nil && plan.Verdict == engine.Different {
		return refused
	}
	conflicts := plan.Conflicts
	switch {
	case !s.isInDoubt(u):
	case can.Unproven:
		return askCapabilities
	case !can.DryRuns && len(conflicts) > 0:
		return conflict(conflicts)
	case !can.DryRuns:
	case u.preview == nil:
		return askDryRun
	case !u.preview.alters:
		return settled{action: Unchanged, live: s.live, matches: plan}
	case !u.preview.isTrusted:
		return readFromServer
	default:
		conflicts = u.preview.conflicts
	}

	switch {
	case refused != nil:
		return refused
	case len(conflicts) > 0:
		return conflict(conflicts)
	default:
		return u
	}
}

// onServersObject is for a step that no cached reading is enough for.
func (s *situation) onServersObject(next step) step {
	if s.live.Cached() {
		return readFromServer
	}
	return next
}

// reliesOnKind reports whether a write would remove something on the strength of what we knew of a
// custom kind earlier. Its CRD may have gained a subresource, or keys for a list.
func (s *situation) reliesOnKind(plan *engine.Plan) bool {
	if plan.Verdict == engine.Same || s.kind.isCurrent() {
		return false
	}
	// A kind that has gained a status subresource ignores a status in the main resource.
	reliesOnNoSubresource := s.intent.Purpose == intent.ApplyStatus && s.kind.resource.Status == cluster.Absent
	serverMerges := s.intent.Purpose == intent.ApplyStatus && plan.Request.Method == engine.Apply
	return (plan.Removes && !serverMerges) || reliesOnNoSubresource
}

// mayRemoveReplicas reports whether a write removes what could be a custom kind's replica count.
func (s *situation) mayRemoveReplicas(plan *engine.Plan) bool {
	if plan.Verdict == engine.Same || !plan.Removes || s.intent.Purpose == intent.ApplyStatus || s.kind.scaleIsKnown() {
		return false
	}
	fieldIsUnknown := s.kind.resource.Scale == cluster.Present && s.kind.replicasField(s.live) == nil
	return fieldIsUnknown || plan.MayRemoveReplicas()
}

// judgeDropped is for a dropped field that only a new object can be without, such as `clusterIP: None`.
// The server would accept the update and keep the field, so we refuse in its place.
func (s *situation) judgeDropped(plan *engine.Plan, can cluster.Capabilities) step {
	switch {
	case can.Unproven:
		return askCapabilities
	case s.live.Cached():
		return readFromServer
	case len(plan.Conflicts) > 0:
		return conflict(plan.Conflicts)
	case !can.DryRuns:
		return failf("%w; restore it, or delete the object yourself", s.refusalOfDropped(plan))
	default:
		return askNewObject
	}
}

// isInDoubt reports whether the engine cannot know what the request would change.
func (s *situation) isInDoubt(u *update) bool {
	// If only our own values differ and the manifest is not known to have changed, admission may have
	// rewritten them. A webhook that also stamps each write would then make us write for ever.
	mayBeAdmission := u.plan.OnlyOwnValuesDiffer && !u.intentChanged && s.intent.Purpose != intent.ApplyStatus
	return u.plan.Verdict == engine.Unsure || len(u.plan.Conflicts) > 0 || u.plan.SharedAcrossVersions || mayBeAdmission
}

// whyNotWrite holds only for a request that would change the object.
func (s *situation) whyNotWrite(u *update) step {
	plan, purpose, schemas := u.plan, s.intent.Purpose, s.kind.cluster.Schemas
	// The guess is surely wrong if the kind can be scaled, and the object lacks the usual field. A release
	// goes on, since a finalizer may be part of it.
	doubt := s.doubtOfReplicas(plan)
	guessIsWrong := doubt != "" && s.kind.resource.Scale == cluster.Present && jsonval.Get(s.live.Object(), usualReplicas...) == nil
	// A caller who gave no source of schemas has chosen atomic lists, but only for objects of its own.
	choseAtomicLists := schemas == nil && purpose != intent.ApplyFields
	overwritesUnknownList := len(plan.UnknownLists) > 0 && plan.Request.Method != engine.Apply && !s.kind.hasSchema
	switch {
	case !u.trustsRequest:
		return readFromServer
	case u.hasStaleCopy:
		return s.onServersObject(s.skipStaleCopy())
	case guessIsWrong && purpose != intent.ReleaseFields:
		return failure{errors.New(doubt)}
	case overwritesUnknownList && !choseAtomicLists:
		return failf("cannot tell whether %s holds items of other managers, because there is no schema for this kind and managedFields do not say; %s",
			printable.Paths(plan.UnknownLists), schemas.Advice())
	default:
		return nil
	}
}
