package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
)

func TestStatusIsWrittenAndPrunedAndNothingElseIs(t *testing.T) {
	tell(t, "Widget", everyStrategy, func(s *story) {
		s.write(`{spec: {size: 1}}`)
		s.write(`{spec: {size: 9}, status: {phase: Up, address: a}}`, statusOnly)
		s.want(`{spec: {size: 1}, status: {phase: Up, address: a}}`)
		s.unchanged(`{spec: {size: 1}}`)

		pruned := s.write(`{status: {phase: Up}}`, statusOnly)
		require.Equal(s.t, []string{"status.address"}, pruned.changedPaths())
		s.write(`{}`, statusOnly)
		s.want(`{spec: {size: 1}, status: {phase: null}}`)
	})
}

func TestStatusIsPrunedAcrossStrategies(t *testing.T) {
	tell(t, "Widget", onlySSA, func(s *story) {
		s.create("user", `{spec: {size: 1}}`)
		s.write(`{status: {phase: Up, address: a}}`, statusOnly, under(engine.Merge))
		s.write(`{status: {phase: Up, instances: 2}}`, statusOnly)
		s.write(`{status: {phase: Up}}`, statusOnly, under(engine.Merge))
		s.want(`{status: {phase: Up, address: null, instances: null}}`)
	})
}

func TestStatusDoesNotClaimWhatItOnlyCarriesAlong(t *testing.T) {
	const theirs = `{type: Scanned, status: "True"}`
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.create("user", `{spec: {size: 1}}`)
		s.apply("scanner", `{status: {address: a, conditions: [`+theirs+`]}}`, "status")
		s.unchanged(`{status: {address: a, conditions: [`+theirs+`]}}`, statusOnly)
		s.write(`{status: {address: a, conditions: [`+theirs+`, {type: Ready, status: "True"}]}}`, statusOnly, failing)
		require.Equal(s.t, []string{"scanner"}, s.managers(`status.conditions[type=Scanned]`))
		require.Equal(s.t, []string{"scanner"}, s.managers(`status.address`))

		s.write(`{status: {conditions: [{type: Ready, status: "False"}]}}`, statusOnly)
		s.want(`{status: {address: a, conditions: [` + theirs + `, {type: Ready, status: "False"}]}}`)
	})
}

func TestADroppedConditionThatAnotherManagerAlsoOwnsStaysValid(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.create("user", `{spec: {size: 1}}`)
		s.patch("old", `{status: {conditions: [{type: Ready, status: "False"}]}}`, "status")
		s.write(`{status: {conditions: [{type: Ready, status: "True"}]}}`, statusOnly)
		s.write(`{status: {phase: Up}}`, statusOnly)
		s.want(`{status: {conditions: [{type: Ready, status: "True"}]}}`)
	})
}

func TestAConditionKeepsItsTransitionTimeWhileItsStatusStays(t *testing.T) {
	status := func(state, reason, time string) string {
		condition := `{type: Ready, status: "` + state + `", reason: ` + reason + `, lastTransitionTime: ` + time + `}`
		return `{status: {conditions: [` + condition + `], routes: [{name: a, conditions: [` + condition + `]}]}}`
	}
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.create("user", `{spec: {size: 1}}`)
		s.write(status("False", "Starting", "one"), statusOnly)
		require.Equal(s.t, engine.Same, s.unchanged(status("False", "Starting", "two"), statusOnly).Verdict)
		s.write(status("False", "Waiting", "three"), statusOnly)
		s.want(status("False", "Waiting", "one"))
		s.write(status("True", "Done", "four"), statusOnly)
		s.want(status("True", "Done", "four"))
	})
}

func TestAnAdoptedStatusStaysOurs(t *testing.T) {
	tell(t, "Widget", ssaAndMerge, func(s *story) {
		s.create("old", `{spec: {size: 1}}`)
		s.patch("old", `{status: {phase: Up, address: a, instances: 1}}`, "status")
		s.write(`{status: {phase: Up, address: a}}`, statusOnly, adopting("old"))
		s.write(`{status: {phase: Up}}`, statusOnly)
		s.want(`{status: {phase: Up, address: null, instances: null}}`)
		require.Equal(s.t, []string{"old"}, s.managers("spec.size"))
	})
}

func TestAStatusWithoutItsSubresourceLeavesOurOtherFields(t *testing.T) {
	inline := func(in *engine.Input) { in.Part = engine.StatusOnly }
	tell(t, "Scaler", everyStrategy, func(s *story) {
		s.write(`{spec: {budget: 1}}`)
		s.write(`{status: {id: a}}`, inline)
		s.unchanged(`{spec: {budget: 1}}`)
		s.write(`{spec: {budget: 2}}`)
		s.want(`{spec: {budget: 2}, status: {id: a}}`)
		s.write(`{}`, inline)
		s.want(`{spec: {budget: 2}, status: null}`)

		s.patch("old", `{spec: {target: a}, status: {id: b}}`)
		s.write(`{status: {id: b}}`, inline, adopting("old"))
		require.Equal(s.t, []string{us}, s.managers("status.id"))
		require.Equal(s.t, []string{"old"}, s.managers("spec.target"))
	})
}

func TestAStatusWithoutManagedFieldsIsReplaced(t *testing.T) {
	tell(t, "Widget", onlyMerge, func(s *story) {
		s.create("user", `{spec: {size: 1}}`)
		s.patch("old", `{status: {phase: Down, address: a}}`, "status")
		s.forgetManagers()
		s.write(`{status: {phase: Up}}`, statusOnly, failing)
		s.want(`{status: {phase: Up, address: null}}`)
	})
}

func TestTheStatusOfABuiltInKind(t *testing.T) {
	tell(t, "Service", ssaAndMerge, func(s *story) {
		s.create("user", `{spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
		s.write(`{status: {loadBalancer: {ingress: [{hostname: a.example}]}}}`, statusOnly)
		s.write(`{status: {}}`, statusOnly)
		s.want(`{status: {loadBalancer: {ingress: null}}}`)
	})
}

func TestStatusDoesNotClaimAConditionThatAGoTypeAltered(t *testing.T) {
	const theirs, ours = `{type: Scanned, status: "True", lastTransitionTime: one}`, `{type: Ready, status: "True"}`
	for name, asRead := range map[string]string{
		"it lacks a field": `{type: Scanned}`,
		"it adds a zero":   `{type: Scanned, status: "True", lastTransitionTime: one, reason: ""}`,
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, "Widget", ssaAndMerge, func(s *story) {
				s.create("user", `{spec: {size: 1}}`)
				s.apply("scanner", `{status: {conditions: [`+theirs+`]}}`, "status")
				s.write(`{status: {conditions: [`+asRead+`, `+ours+`]}}`, statusOnly)
				require.Equal(s.t, []string{"scanner"}, s.managers(`status.conditions[type=Scanned]`))
				s.apply("scanner", `{status: {address: a}}`, "status")
				s.want(`{status: {conditions: [` + ours + `]}}`)
			})
		})
	}
}
