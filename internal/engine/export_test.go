package engine

// PlanMerge is Compute without its shortcut.
var PlanMerge = planMerge

// IsAsApplied reports whether Compute takes that shortcut.
func IsAsApplied(in Input) bool { return asApplied(in) != nil }
