package custom

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ruleCostLimit is a real server's limit on one evaluation.
const ruleCostLimit = 1_000_000

// rule is one of a schema's x-kubernetes-validations.
type rule struct {
	Rule              string          `json:"rule"`
	Message           string          `json:"message"`
	MessageExpression string          `json:"messageExpression"`
	Reason            field.ErrorType `json:"reason"`
	FieldPath         string          `json:"fieldPath"`
	OptionalOldSelf   bool            `json:"optionalOldSelf"`

	once    sync.Once
	program cel.Program
	usesOld bool
	err     error
}

var ruleEnv = sync.OnceValue(func() *cel.Env {
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
		ext.Strings(), ext.Lists(), ext.Sets(), ext.Encoders(),
		cel.Variable("self", cel.DynType), cel.Variable("oldSelf", cel.DynType), ext.TwoVarComprehensions())
	must(err)
	return env
})

func compile(expression string) (program cel.Program, usesOld bool, err error) {
	ast, issues := ruleEnv().Compile(expression)
	if issues.Err() != nil {
		return nil, false, issues.Err()
	}
	for _, reference := range ast.NativeRep().ReferenceMap() {
		usesOld = usesOld || reference.Name == "oldSelf"
	}
	program, err = ruleEnv().Program(ast, cel.CostLimit(ruleCostLimit))
	return program, usesOld, err
}

func (n *node) hasRules() bool {
	return n != nil && (len(n.Rules) > 0 || n.Items.hasRules() || n.Additional.hasRules() ||
		slices.ContainsFunc(slices.Collect(maps.Values(n.Properties)), (*node).hasRules))
}

func (r *rule) check(n *node, path *field.Path, value, old any) *field.Error {
	r.once.Do(func() { r.program, r.usesOld, r.err = compile(r.Rule) })
	switch {
	case r.err != nil:
		// Most likely it calls one of Kubernetes' own CEL libraries.
		return field.InternalError(path, fmt.Errorf("the rule %q at %s (%w)", r.Rule, path, r.err))
	case r.usesOld && old == nil && !r.OptionalOldSelf:
		return nil
	case !r.usesOld && reflect.DeepEqual(value, old):
		// An update may keep a value that a newer rule refuses.
		return nil
	}
	variables := r.variables(n, value, old)
	result, _, err := r.program.Eval(variables)
	if err != nil {
		return field.Invalid(path, n.Type, fmt.Sprintf("%v evaluating rule: %s", err, strings.TrimSpace(cmp.Or(r.Message, r.Rule))))
	}
	if result == types.True {
		return nil
	}
	if n.Type == "object" || n.Type == "array" {
		value = field.OmitValueType{}
	}
	return r.failure(r.locate(path), value, r.message(variables))
}

func (r *rule) variables(n *node, value, old any) map[string]any {
	variables := map[string]any{"self": n.celValue(value), "oldSelf": n.celValue(old)}
	if r.OptionalOldSelf && old == nil {
		variables["oldSelf"] = types.OptionalNone
	} else if r.OptionalOldSelf {
		variables["oldSelf"] = types.OptionalOf(types.DefaultTypeAdapter.NativeToValue(variables["oldSelf"]))
	}
	return variables
}

// message falls back, as a server does, when messageExpression gives no text.
func (r *rule) message(variables map[string]any) string {
	if program, _, err := compile(r.MessageExpression); err == nil {
		result, _, _ := program.Eval(variables)
		if text, ok := result.(types.String); ok && strings.TrimSpace(string(text)) != "" {
			return strings.TrimSpace(string(text))
		}
	}
	return strings.TrimSpace(cmp.Or(r.Message, "failed rule: "+strings.TrimSpace(r.Rule)))
}

var fieldPathStep = regexp.MustCompile(`\.([^.\[]+)|\['([^']*)'\]`)

func (r *rule) locate(path *field.Path) *field.Path {
	for _, step := range fieldPathStep.FindAllStringSubmatch(r.FieldPath, -1) {
		if step[1] != "" {
			path = path.Child(step[1])
		} else {
			path = path.Key(step[2])
		}
	}
	return path
}

func (r *rule) failure(path *field.Path, value any, message string) *field.Error {
	switch r.Reason {
	case field.ErrorTypeForbidden:
		return field.Forbidden(path, message)
	case field.ErrorTypeRequired:
		return field.Required(path, message)
	case field.ErrorTypeDuplicate:
		return field.Duplicate(path, value)
	}
	return field.Invalid(path, value, message)
}
