// Package plan decides what a set does next. It does no I/O, starts no goroutine and reads no clock.
//
// A runner calls [Next], executes the [Step], adds what it learnt to the [View], and asks again until
// the step is a [Finish]. Next keeps nothing between two calls. It goes through the whole pass each
// time, and returns the first thing that the View does not show to be done. So a guard never reads by
// itself: if it needs a fresher fact, it returns a [Read].
//
// retention.go says when a member is deleted. docs/architecture.md has the invariants, which the tests
// of this package check in every state of a small cluster.
package plan

import (
	"cmp"
	"slices"
)

// Next returns the next thing to do, given what the caller wants and what this pass has learnt so far.
func Next(want *Want, view *View) Step {
	p := &pass{want: want, view: view}
	var step Step
	switch {
	case want.Task == OnlyHolds:
		step = first(p.holdBeforeMembers, finishDone)
	case want.Task == OnlyDisowns:
		step = first(p.readListing, p.admitSources, p.amendUnwritten, finishDone)
	case want.Teardown:
		step = p.tearDown()
	default:
		step = p.apply()
	}
	finish, isOver := step.(Finish)
	switch {
	case view.GaveUp != nil:
		return p.report(Finish{Err: cmp.Or(finish.Err, view.GaveUp)})
	case view.isOvertaken && p.has(stopsWhenOvertaken):
		return p.report(Finish{Halt: "the inventory was written or deleted during the call"})
	case !isOver:
		return step
	}
	if step := p.getPastAdmission(); step != nil && want.Task == 0 {
		return step
	}
	return p.report(finish)
}

// pass is one evaluation of Next. Its methods that return a Step return nil if the pass may go on.
type pass struct {
	want *Want
	view *View
	// The rest is derived from those two.
	listing
	// probes has, by kind and namespace, the member whose read tells whether those may be listed.
	probes map[Key]int
	// held has the former members that a member still uses.
	held map[Key]use
	// neighbours is worked out on first need.
	neighbours *neighbours
}

// apply is the pass of a set whose parent lives.
func (p *pass) apply() Step {
	if step := first(p.readListing, p.admitSources); step != nil {
		return step
	}
	step := first(
		p.admitListing,
		p.probeNewNamespaces,
		p.createInventoryNamespace,
		p.updateInventory,
		p.pruneFirst,
		p.applyMembers,
		p.listUndecidedMembers,
		p.pruneLast,
		p.amendUnwritten,
		finishDone,
	)
	// The garbage collector waits for no repair, so a pass that has failed still amends what it can.
	if finish, isOver := step.(Finish); isOver && finish.Err != nil {
		if amendment := p.amendUnwritten(); getsFurther(amendment) {
			return amendment
		}
	}
	return step
}

// getsFurther is true for a step that does not end the pass.
func getsFurther(step Step) bool {
	_, isOver := step.(Finish)
	return step != nil && !isOver
}

// tearDown is a prune with no members. It then deletes the inventories, and last lets the parent go.
func (p *pass) tearDown() Step {
	return first(
		p.finishIfNothingIsStored,
		p.readListing,
		p.admitTeardown,
		p.listGivenMembers,
		p.detectOrphaning,
		p.leaveToCollector,
		p.awaitFinalize,
		func() Step { return p.remove(p.former()) },
		p.amendUnwritten,
		p.deleteInventories,
		func() Step { return p.changeParentFinalizers("", p.want.Finalizer) },
		finishDone,
	)
}

func finishDone() Step { return Finish{Done: true} }

// first returns the step of the first phase that has one.
func first(phases ...func() Step) Step {
	for _, phase := range phases {
		if step := phase(); step != nil {
			return step
		}
	}
	return nil
}

// report completes a Finish. The set is done only if the pass got to its end, and left nothing to wait for.
func (p *pass) report(finish Finish) Finish {
	finish.Removed = p.removals()
	finish.Verdicts = p.correctedVerdicts()
	isUnready := func(progress Progress) bool { return progress.State != Ready }
	finish.Done = finish.Done && len(finish.Verdicts) == 0 &&
		!slices.ContainsFunc(p.view.Members, isUnready) && !slices.ContainsFunc(finish.Removed, Removal.isPending)
	if !finish.Done && !p.want.Teardown && p.own.Terminating && slices.Contains(p.own.Finalizers, onConfigMap(p.want.Finalizer)) {
		finish.Remark = "its inventory, " + p.own.String() + ", is terminating, and the set's finalizer keeps it and its Namespace " +
			"while the parent exists; to let them go, call DeleteSet or delete the parent"
	}
	return finish
}

// correctedVerdicts has the members of which the whole pass knows more than their own turn did.
func (p *pass) correctedVerdicts() map[int]Verdict {
	verdicts := map[int]Verdict{}
	for i := range p.view.Members {
		switch progress := &p.view.Members[i]; {
		case progress.Phase != Settled:
			if needed, isWaiting := p.awaitedBy(i); isWaiting {
				verdicts[i] = Verdict{State: Blocked, Message: "it needs " + needed.String()}
			}
		case progress.Err != nil && p.isRefusedByOwnWebhook(progress.Err):
			verdicts[i] = Verdict{State: Waiting, Message: "the set's own webhook does not answer yet: " + progress.Message}
		case progress.State == Ready && p.holdsBackPruning(*progress):
			verdicts[i] = Verdict{State: Waiting, Message: "disable-reconciliation is true, so it may still use a former member"}
		}
	}
	return verdicts
}

// read returns an object once the View has a fact about it that is fresh enough, and was learnt after
// the given one. A read that failed ends the pass, because it never stands in for an answer.
func (p *pass) read(of Target, how Freshness, after int) (Object, Step) {
	fact := p.view.Objects[of.Key]
	switch {
	case !fact.isEnough(how) || fact.Seq <= after:
		return Object{}, Read{Targets: []Target{of}, Freshness: how}
	case fact.Err != nil:
		return Object{}, Finish{Err: fact.Err}
	default:
		return fact.Value, nil
	}
}

// readAll returns the read of those entries that lack a fact. The caller deals with the failures.
func (p *pass) readAll(entries []Entry, how Freshness) Step {
	read := Read{Freshness: how}
	for _, e := range entries {
		if !p.view.Objects[e.Key].isEnough(how) {
			read.Targets = append(read.Targets, targetOf(e))
		}
	}
	if len(read.Targets) == 0 {
		return nil
	}
	return read
}

// change returns one change, or ends the pass if an earlier change of that object has failed.
func (p *pass) change(c Change) Step {
	if err := p.view.Attempts[c.Key].Err; err != nil {
		return Finish{Err: err}
	}
	return Changes{c}
}

// halt ends a pass that must do nothing more, though nothing is wrong with it.
func halt(why string) Step { return Finish{Halt: why} }

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// union returns the sorted names of all lists, each once.
func union[T ~string](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
