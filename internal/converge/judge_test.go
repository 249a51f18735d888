package converge

import (
	"testing"

	"github.com/kconverge/kconverge/internal/cluster"
	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
)

var (
	onServer  = cluster.Capabilities{DryRuns: true, ServerSideApply: true, Revisions: true, UpdateRules: true}
	unproven  = cluster.Capabilities{Revisions: true, UpdateRules: true, Unproven: true}
	onWrapper = cluster.Capabilities{UpdateRules: true}
	onFake    = cluster.Capabilities{}
)

// facts change a situation, in which a plain update is planned, into that of one row.
type facts func(*situation, *update)

func TestWhatBecomesOfAPlan(t *testing.T) {
	conflicts := []engine.Conflict{{Path: "spec.size", Manager: "alice"}}
	var (
		same       facts = func(_ *situation, u *update) { u.plan.Verdict = engine.Same }
		unsure     facts = func(_ *situation, u *update) { u.plan.Verdict = engine.Unsure }
		conflicted facts = func(_ *situation, u *update) { u.plan.Conflicts = conflicts }
		ownValues  facts = func(_ *situation, u *update) { u.plan.OnlyOwnValuesDiffer = true }
		sameIntent facts = func(_ *situation, u *update) { u.intentChanged = false }
		immutable  facts = func(_ *situation, u *update) { u.plan.Immutable = []string{"spec.clusterIP"} }
		removes    facts = func(_ *situation, u *update) { u.plan.Removes = true }
		moved      facts = func(_ *situation, u *update) { u.plan.EarlierVersions = []string{"a.example/v0"} }
		hides      facts = func(_ *situation, u *update) { u.trustsVerdict = false }
		wouldLose  facts = func(_ *situation, u *update) { u.trustsRequest = false }
		refreshed  facts = func(s *situation, _ *update) { s.kind.isRefreshed = true }
		scalable   facts = func(s *situation, _ *update) { s.kind.resource.Scale = cluster.Present }
		guessed    facts = func(s *situation, u *update) {
			s.kind.isScaleChecked = true
			s.kind.guessesReplicas = true
			u.plan.RemovedIntegers = []string{"spec.size"}
		}
		unknownList facts = func(_ *situation, u *update) { u.plan.UnknownLists = []string{"spec.items"} }
		ofFields    facts = func(s *situation, _ *update) { s.intent.Purpose = intent.ApplyFields }
		ofStatus    facts = func(s *situation, _ *update) { s.intent.Purpose = intent.ApplyStatus }
		stale       facts = func(_ *situation, u *update) { u.hasStaleCopy = true }
		chases      facts = func(_ *situation, u *update) { u.chasesGeneration = true }
		adopts      facts = func(_ *situation, u *update) { u.plan.HandOver = &engine.Request{} }
		tried       facts = func(s *situation, _ *update) { s.triedHandOver = true }
	)
	previewed := func(p preview) facts { return func(_ *situation, u *update) { u.preview = &p } }
	alters := previewed(preview{alters: true, isTrusted: true})

	for name, tc := range map[string]struct {
		facts []facts
		can   cluster.Capabilities
		want  any
	}{
		"different":                     {nil, onServer, "send"},
		"different, and no probe":       {nil, unproven, "send"},
		"same":                          {[]facts{same, removes}, onServer, Unchanged},
		"same in a cache that may hide": {[]facts{same, hides}, onServer, readFromServer},
		"a request that may lose":       {[]facts{unsure, wouldLose, alters}, onServer, readFromServer},
		"same, but fields have moved":   {[]facts{same, moved}, onServer, askEarlierVersions},

		"unsure":                    {[]facts{unsure}, onServer, askDryRun},
		"unsure of the client too":  {[]facts{unsure}, unproven, askCapabilities},
		"unsure on a fake":          {[]facts{unsure}, onFake, "send"},
		"the dry run alters":        {[]facts{unsure, alters}, onServer, "send"},
		"the dry run does not":      {[]facts{unsure, wouldLose, previewed(preview{})}, onServer, Unchanged},
		"it may be the Go type":     {[]facts{unsure, previewed(preview{alters: true})}, onServer, readFromServer},
		"our values, a new intent":  {[]facts{ownValues}, onServer, "send"},
		"our values, maybe webhook": {[]facts{ownValues, sameIntent}, onServer, askDryRun},

		"a predicted conflict":    {[]facts{conflicted}, onServer, askDryRun},
		"which is not confirmed":  {[]facts{conflicted, alters}, onServer, "send"},
		"which cannot be checked": {[]facts{conflicted}, onFake, fails("conflict")},
		"a conflict in a dry run": {[]facts{unsure, previewed(preview{alters: true, isTrusted: true, conflicts: conflicts})}, onServer, fails("alice")},

		"a removal":                  {[]facts{removes}, onServer, askKind},
		"from a kind that is known":  {[]facts{removes, refreshed}, onServer, "send"},
		"from one that scales":       {[]facts{removes, refreshed, scalable}, onServer, askScale},
		"where the guess is wrong":   {[]facts{removes, refreshed, scalable, guessed}, onServer, fails("replica count")},
		"an unknown list of our own": {[]facts{unknownList}, onServer, "send"},
		"an unknown list of others":  {[]facts{unknownList, ofFields}, onServer, fails("no schema")},

		"a dropped immutable field": {[]facts{same, immutable}, onServer, askNewObject},
		"on an unknown client":      {[]facts{immutable}, unproven, askCapabilities},
		"through a wrapper":         {[]facts{immutable}, onWrapper, fails("an update cannot remove it")},
		"on a fake":                 {[]facts{immutable}, onFake, "send"},
		"that another manager owns": {[]facts{immutable, conflicted}, onServer, fails("conflict")},

		"a stale status":           {[]facts{ofStatus, stale, adopts}, onServer, Skipped},
		"a status that only moves": {[]facts{ofStatus, chases}, onServer, Unchanged},
		"a status to adopt":        {[]facts{ofStatus, same, stale, adopts}, onServer, "hand over"},
		"which has been tried":     {[]facts{ofStatus, adopts, tried}, onServer, "send"},
	} {
		s := given{kind: "Widget", desired: `spec: {size: 2}`, live: `spec: {size: 1}`}.situation(t)
		u := s.update(t)
		for _, set := range tc.facts {
			set(s, u)
		}
		assertStep(t, tc.want, s.judge(u, tc.can), name)
	}
}
