package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kconverge/kconverge/reconcile"
)

// setRun applies or deletes the objects of one run as a set. The library orders, judges and prunes
// them. It never waits, so all that is left to do here is to call it again.
type setRun struct {
	applier  *reconcile.Applier
	opts     options
	reporter reporter
	system
}

func (s setRun) run(ctx context.Context, objects []input) error {
	set := reconcile.Set{Name: s.opts.set, Namespace: s.opts.namespace, Prune: s.opts.prune, AllowDelete: s.opts.allowDelete}
	for _, obj := range objects {
		set.Add(obj.Unstructured)
	}
	call, opts := s.applier.ApplySet, s.opts.adoption()
	if s.opts.delete {
		call = s.applier.DeleteSet
	}
	if s.opts.plan {
		opts = append(opts, reconcile.WithDryRun())
	}

	var seen history
	last, err := s.repeat(ctx, func() (reconcile.SetResult, error) {
		result, err := call(ctx, set, opts...)
		seen.add(result)
		return result, err
	})
	if err := s.report(seen.members); err != nil {
		return fmt.Errorf("writing the output: %w", err)
	}
	if ctx.Err() != nil && !last.Done {
		return fmt.Errorf("interrupted; run again to go on with the set %q", s.opts.set)
	}
	return s.conclude(last, err, seen.members)
}

func (s setRun) report(members []reconcile.MemberResult) error {
	// The library's message names a Go field, which is a flag here.
	const field = "Set.AllowDelete"
	asFlag := strings.NewReplacer(field, "--allow-delete").Replace
	releasedData := false
	for _, member := range members {
		releasedData = releasedData || strings.Contains(member.Message, field)
		member.Message, member.Reason = asFlag(member.Message), asFlag(member.Reason)
		if err := s.reporter.reportMember(member); err != nil {
			return err
		}
	}
	if releasedData && !s.opts.plan {
		s.warn("a released object is no longer a member, so another run with --allow-delete does not find it; " +
			"delete it with kubectl, or first apply it to the set again")
	}
	return nil
}

// repeat makes a call until there is no reason or no time for another, and returns the last outcome.
func (s setRun) repeat(ctx context.Context, call func() (reconcile.SetResult, error)) (reconcile.SetResult, error) {
	progress := progressLine{out: s.stderr, width: s.progressWidth}
	defer progress.clear()
	start, limit := time.Now(), s.opts.wait
	if limit == 0 {
		limit = servedTimeout
	}
	for {
		result, err := call()
		left := limit - time.Since(start)
		if left <= 0 || !s.isWorthRepeating(result, err) {
			return result, err
		}
		progress.show(result, time.Since(start))
		select {
		case <-ctx.Done():
			return result, err
		case <-time.After(min(s.poll, left)):
		}
	}
}

func (s setRun) isWorthRepeating(result reconcile.SetResult, err error) bool {
	// A Job that has failed stays so. An error may pass, as when a webhook's pod is still starting.
	hasGivenUp := func(m reconcile.MemberResult) bool { return m.State == reconcile.StateFailed && m.Err == nil }
	switch {
	case result.Done, s.opts.plan, reconcile.IsTerminal(err), slices.ContainsFunc(result.Members, hasGivenUp):
		return false
	case s.opts.wait > 0:
		return true
	default:
		// Even without --wait, a run waits for its own CRDs, as it does without --set.
		return err == nil && waitsForDefinitions(result.Members)
	}
}

// waitsForDefinitions reports whether a member is not applied yet because a CRD is not served yet.
func waitsForDefinitions(members []reconcile.MemberResult) bool {
	anyIsBlocked := count(members, reconcile.StateBlocked) > 0
	return slices.ContainsFunc(members, func(m reconcile.MemberResult) bool {
		// A member waits without having been applied only until discovery has its kind.
		awaitsDiscovery := m.Action == ""
		isWantedDefinition := m.Ref.Kind == crdKind.Kind && m.Action != reconcile.Skipped && anyIsBlocked
		return m.State == reconcile.StateWaiting && (awaitsDiscovery || isWantedDefinition)
	})
}

// conclude returns the error of the whole run. Those of the members have been printed.
func (s setRun) conclude(last reconcile.SetResult, err error, members []reconcile.MemberResult) error {
	failed := count(members, reconcile.StateFailed)
	hasMemberError := slices.ContainsFunc(members, func(m reconcile.MemberResult) bool { return m.Err != nil })
	switch {
	case err != nil && !hasMemberError:
		return err
	case failed > 0:
		return fmt.Errorf("%d of %d objects failed", failed, len(members))
	case last.Done && len(members) == 0:
		s.warn(fmt.Sprintf("the set %q has no members in the namespace %q under the field manager %q; "+
			"if you expected some, check --set, -n and --field-manager", s.opts.set, s.opts.namespace, s.opts.library.FieldManager))
	case last.Done, s.opts.plan:
	case s.opts.wait > 0:
		return fmt.Errorf("the set is not done after %s: %s", s.opts.wait, last.Message)
	case count(members, reconcile.StateBlocked) > 0:
		s.warn(fmt.Sprintf("%d of %d objects have not had their turn: %s; run again, or pass --wait",
			count(members, reconcile.StateBlocked), len(members), last.Message))
	}
	return nil
}

func count(members []reconcile.MemberResult, states ...reconcile.State) (n int) {
	for _, member := range members {
		if slices.Contains(states, member.State) {
			n++
		}
	}
	return n
}
