package annotations_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
)

func existing(live object) annotations.State {
	return annotations.State{Exists: true, Vars: cel.Vars{Self: live}}
}

// An input is one combination of everything that the decision depends on.
type input map[string]string

const absent = "absent"

var directiveChoices = map[string][]string{
	"replace":                {absent, " ", "true", "false", "malformed"},
	"replace-when":           {absent, " ", "true", "false", "self.missing", "self.text", "malformed"},
	"disable-updates":        {absent, "true", "false", "malformed"},
	"disable-reconciliation": {absent, "true", "false", "malformed"},
}

var otherChoices = map[string][]string{
	"live":    {absent, "present", "terminating"},
	"no SSA":  {"", "it is switched off"},
	"on both": {"fail", "precedence"},
	"holder":  {"object", "parent"},
}

func allInputs() []input {
	inputs := []input{{}}
	for _, choices := range []map[string][]string{directiveChoices, otherChoices} {
		for name, options := range choices {
			var longer []input
			for _, in := range inputs {
				for _, option := range options {
					next := input{name: option}
					maps.Copy(next, in)
					longer = append(longer, next)
				}
			}
			inputs = longer
		}
	}
	return inputs
}

func (in input) hasValue(key string) bool { return in[key] != absent && in[key] != " " }

// want is the documented table, row by row.
func (in input) want() string {
	patch := map[bool]string{true: "ssa", false: "merge"}[in["no SSA"] == ""]
	literal := !in.hasValue("replace-when") && in["replace"] == "true"
	for _, row := range []struct {
		when   bool
		result string
	}{
		{strings.Contains(fmt.Sprint(in), "malformed"), "terminal error"},
		{in.hasValue("replace") && in.hasValue("replace-when") && in["on both"] == "fail", "both"},
		{in["disable-reconciliation"] == "true", "disabled"},
		{in["live"] == "terminating", "terminating"},
		{in["live"] == absent && literal, "replace"},
		{in["live"] == absent, patch},
		{in["disable-updates"] == "true", "no updates"},
		{strings.HasPrefix(in["replace-when"], "self."), "error"},
		{in["replace-when"] == "true" || literal, "replace"},
	} {
		if row.when {
			return row.result
		}
	}
	return patch
}

func (in input) decide(t *testing.T) (annotations.Decision, error) {
	held := map[string]values{in["holder"]: {}}
	for key := range directiveChoices {
		if in[key] != absent {
			held[in["holder"]][key] = in[key]
		}
	}
	var config annotations.Config
	if in["on both"] == "precedence" {
		config.OnBothReplace = annotations.Precedence
	}
	directives, err := config.Parse(held["object"], held["parent"])
	if err != nil {
		return annotations.Decision{}, err
	}
	state := annotations.State{Exists: in["live"] != absent, Terminating: in["live"] == "terminating", NoSSA: in["no SSA"]}
	if directives.HasExpressions() && state.Exists {
		state.Vars.Self = object{"text": "true"}
	}
	return directives.Decide(t.Context(), state)
}

func outcome(decision annotations.Decision, err error) string {
	var bad *annotations.Error
	switch {
	case errors.As(err, &bad) && !bad.Terminal():
		return "error"
	case errors.Is(err, annotations.ErrBothReplace):
		return "both"
	case bad != nil:
		return "terminal error"
	}
	return string(decision.Strategy) + map[annotations.Skip]string{
		annotations.SkipReconciliationDisabled: "disabled",
		annotations.SkipTerminating:            "terminating",
		annotations.SkipUpdatesDisabled:        "no updates",
	}[decision.Skip]
}

func TestEveryCombinationOfTheDecisionsInputs(t *testing.T) {
	inputs := allInputs()
	require.Len(t, inputs, 13440)
	for _, in := range inputs {
		decision, err := in.decide(t)
		require.Equal(t, in.want(), outcome(decision, err), "%v", in)
		require.Equal(t, err == nil, decision.Reason != "", "%v", in)
	}
}

func TestAMergeSaysWhySSAIsNotAvailable(t *testing.T) {
	decision, err := annotations.Directives{}.Decide(t.Context(), annotations.State{NoSSA: "the server refused it"})
	require.NoError(t, err)
	assert.Equal(t, annotations.Decision{Strategy: annotations.Merge, Reason: "the server refused it"}, decision)
}

func TestAFailedConditionWrapsTheCELError(t *testing.T) {
	_, err := parse(t, values{"replace-when": "self.data.missing == 'x'"}, nil).Decide(t.Context(), existing(object{"data": object{}}))
	requireFault(t, err, false, "eno.azure.io/replace-when", "column 10", "has()")
	assert.ErrorAs(t, err, new(*cel.Error))
}
