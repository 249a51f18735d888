package annotations

import (
	"context"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/merge"
)

// Strategy is a way to write an object.
type Strategy string

const (
	// SSA is server-side apply.
	SSA Strategy = "ssa"
	// Merge is a three-way merge of what was applied before, the desired object and the live one.
	Merge Strategy = "merge"
	// Replace is a full update.
	Replace Strategy = "replace"
)

// Skip says why an object is not written. It is zero for one that is.
type Skip int

const (
	// SkipReconciliationDisabled means that disable-reconciliation is true.
	SkipReconciliationDisabled Skip = iota + 1
	// SkipTerminating means that the live object is being deleted.
	SkipTerminating
	// SkipUpdatesDisabled means that the object exists and disable-updates is true.
	SkipUpdatesDisabled
)

// State is what the caller knows of the cluster.
type State struct {
	// Exists is true if there is a live object, and Terminating if that has a deletionTimestamp.
	Exists, Terminating bool
	// NoSSA says why server-side apply is not available, and becomes the reason of a [Merge] decision.
	// Leave it empty if server-side apply is available.
	NoSSA string
	// Vars is what expressions see. It is needed only if [Directives.HasExpressions] is true.
	Vars cel.Vars
	// Managed reports whether our field manager owns a path of the live object. An override's
	// expressions see it as pathManagedByEno. Nil means that it owns none.
	Managed func(merge.Path) bool
}

// Decision says how to write an object, or why not to. Exactly one of Strategy and Skip is set.
type Decision struct {
	// Strategy is empty if the object is skipped.
	Strategy Strategy
	// Skip is zero if the object is to be written.
	Skip Skip
	// Reason explains the decision to a person, as in "replace-when is true".
	Reason string
}

// Decide chooses how to write the object. The first rule that matches decides:
//
//  1. disable-reconciliation is true: skip.
//  2. The live object is terminating: skip.
//  3. The object exists and disable-updates is true: skip.
//  4. The object exists, and replace-when fails or does not give a boolean: an [*Error] that is not terminal.
//  5. The object exists and replace-when is true: [Replace].
//  6. replace-when has no value and replace is true: [Replace].
//  7. Server-side apply is not available: [Merge].
//  8. Otherwise: [SSA].
func (d Directives) Decide(ctx context.Context, s State) (Decision, error) {
	if skipped := d.skip(s); skipped.Skip != 0 {
		return skipped, nil
	}
	if d.replaceWhen == nil && d.replace {
		return Decision{Strategy: Replace, Reason: KeyReplace + " is true"}, nil
	}
	evaluatesCondition := d.replaceWhen != nil && s.Exists
	if evaluatesCondition {
		if d.replaceWhen.Uses("desired") {
			s.Vars.Desired = withNumbersRead(s.Vars.Desired)
		}
		replace, err := d.replaceWhen.Bool(ctx, s.Vars)
		if err != nil {
			return Decision{}, d.evaluationError(KeyReplaceWhen, err)
		}
		if replace {
			return Decision{Strategy: Replace, Reason: KeyReplaceWhen + " is true"}, nil
		}
	}
	if s.NoSSA != "" {
		return Decision{Strategy: Merge, Reason: s.NoSSA}, nil
	}
	if evaluatesCondition {
		return Decision{Strategy: SSA, Reason: KeyReplaceWhen + " is false"}, nil
	}
	return Decision{Strategy: SSA, Reason: "server-side apply is the default"}, nil
}

func (d *Directives) skip(s State) Decision {
	switch {
	case d.DisableReconciliation:
		return Decision{Skip: SkipReconciliationDisabled, Reason: KeyDisableReconciliation + " is true"}
	case s.Exists && s.Terminating:
		return Decision{Skip: SkipTerminating, Reason: "the object is terminating"}
	case s.Exists && d.disableUpdates:
		return Decision{Skip: SkipUpdatesDisabled, Reason: KeyDisableUpdates + " is true"}
	default:
		return Decision{}
	}
}
