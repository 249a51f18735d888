package ready

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/printable"
)

// The directives that act only inside a set, without their prefix.
const (
	KeyReadinessGroup = "readiness-group"
	keyReadiness      = "readiness"
	keyDeletionGroup  = "deletion-group"
)

// Rules are the order and the readiness of one member. The zero value is the kind's rule in group 0.
type Rules struct {
	// ReadinessGroup is applied once every lower group is ready.
	ReadinessGroup int
	// DeletionGroup is deleted once every lower group is gone.
	DeletionGroup int

	// optedOut is true if a readiness directive is just "true".
	optedOut bool
	// expressions are sorted by key, so that the message always names the same one first.
	expressions []expression
}

// expression is a readiness directive.
type expression struct {
	// annotation is the directive's full key, ready for a message.
	annotation string
	program    *cel.Program
}

// Parse reads readiness, readiness-NAME, readiness-group and deletion-group from a member's
// directives, whose keys have no prefix. annotationOf adds the prefix, for messages.
//
// rest holds the other directives. It is the given map itself if that has none of these four. An
// error wraps a terminal [*annotations.Error].
func Parse(annotationOf func(key string) string, kind schema.GroupKind, directives map[string]string) (rules Rules, rest map[string]string, err error) {
	if kinds.IsDependency(kind) {
		rules.ReadinessGroup = kinds.DependencyGroup
	}
	hasDeletionGroup := false
	keys := setDirectivesIn(directives)
	for _, key := range keys {
		annotation := annotationOf(key)
		switch value := strings.TrimSpace(directives[key]); {
		case value == "":
			// A blank value is no value, as for every directive.
		case key == KeyReadinessGroup:
			rules.ReadinessGroup, err = parseGroup(value)
		case key == keyDeletionGroup:
			rules.DeletionGroup, err = parseGroup(value)
			hasDeletionGroup = true
		case key != keyReadiness && isGroup(value):
			// Any misspelling of readiness-group passes for a readiness-NAME.
			err = fmt.Errorf("a number is not a condition; did you mean %s?", annotationOf(KeyReadinessGroup))
		case strings.EqualFold(value, "true"):
			rules.optedOut = true
		default:
			var program *cel.Program
			program, err = compile(value)
			rules.expressions = append(rules.expressions, expression{printable.String(annotation), program})
		}
		if err != nil {
			return Rules{}, nil, fmt.Errorf("%w: %s", &annotations.Error{Key: annotation}, err.Error())
		}
	}
	if !hasDeletionGroup {
		rules.DeletionGroup = -rules.ReadinessGroup
		if kinds.GrantsAccess(kind) {
			// However late a right is granted, it may be needed to delete the other members.
			rules.DeletionGroup = max(rules.DeletionGroup, -kinds.DependencyGroup)
		}
	}
	if len(keys) == 0 {
		return rules, directives, nil
	}
	rest = maps.Clone(directives)
	for _, key := range keys {
		delete(rest, key)
	}
	return rules, rest, nil
}

// setDirectivesIn returns the keys that Parse reads, sorted.
func setDirectivesIn(directives map[string]string) []string {
	var keys []string
	for key := range directives {
		if key == keyReadiness || key == keyDeletionGroup || strings.HasPrefix(key, keyReadiness+"-") {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func parseGroup(value string) (int, error) {
	group, err := strconv.ParseInt(value, 10, 32)
	if err != nil {
		return 0, errors.New(`the value is not a 32-bit integer; write one such as "1" or "-10"`)
	}
	return int(group), nil
}

func isGroup(value string) bool {
	_, err := parseGroup(value)
	return err == nil
}

func compile(source string) (*cel.Program, error) {
	program, err := cel.Compile(source)
	if err == nil && program.Uses(cel.PathManagedVariable) {
		return nil, errors.New(cel.PathManagedVariable + " is available only in an override, which has a path; remove it")
	}
	return program, err
}

// OptsOut reports whether the member is ready as soon as it exists, unless it is terminating.
// [Rules.Judge] then reads only its metadata.
func (r Rules) OptsOut() bool { return r.optedOut && !r.HasExpressions() }

// HasExpressions reports whether [Rules.Judge] may read more of its variables than Self.
func (r Rules) HasExpressions() bool { return len(r.expressions) > 0 }

// Uses reports whether one of the expressions reads a variable.
func (r Rules) Uses(variable string) bool {
	return slices.ContainsFunc(r.expressions, func(e expression) bool { return e.program.Uses(variable) })
}

// Judge gives the verdict on a member, whose live object is vars.Self. The first rule that matches
// decides:
//
//  1. The member has no readiness directive: the verdict of [OfKind].
//  2. It is terminating: Waiting.
//  3. Its status describes an earlier generation, and no readiness directive is just "true": Waiting.
//  4. An expression cannot be evaluated, or gives a value of the wrong type: Failed.
//  5. An expression does not hold, or reads a key that is missing: Waiting.
//  6. Otherwise: Ready.
func (r Rules) Judge(ctx context.Context, kind schema.GroupKind, vars cel.Vars, declaresStatus bool) Verdict {
	switch {
	case !r.optedOut && !r.HasExpressions():
		return OfKind(kind, vars.Self, declaresStatus)
	case terminating(vars.Self):
		return isTerminating
	case !r.optedOut && statusIsStale(kind, vars.Self):
		return waitingForController(kind)
	}
	overall := isReady
	for _, e := range r.expressions {
		verdict := e.judge(ctx, vars)
		if verdict.State == Failed {
			return verdict
		}
		if overall.State == Ready {
			overall = verdict
		}
	}
	return overall
}

func (e expression) judge(ctx context.Context, vars cel.Vars) Verdict {
	value, err := e.program.Value(ctx, vars)
	var evaluation *cel.Error
	switch {
	case errors.As(err, &evaluation) && evaluation.MissingKey:
		// The error's advice, after the semicolon, does not apply here: a missing field only means waiting.
		cause, _, _ := strings.Cut(evaluation.Error(), "; ")
		return waiting(e.annotation + " reads a field that is not there yet (" + cause + ")")
	case err != nil && ctx.Err() != nil:
		return waiting(e.annotation + " was not evaluated: " + ctx.Err().Error())
	case err != nil:
		return failed("annotation " + e.annotation + ": " + err.Error())
	}
	switch holds, isCondition := truthOf(value); {
	case !isCondition:
		return failed(fmt.Sprintf("annotation %s: the expression gives %s, not a boolean or a list of conditions; compare it with something",
			e.annotation, jsonval.Describe(value)))
	case !holds:
		return waiting(e.annotation + " is not true")
	default:
		return isReady
	}
}

// truthOf reads the result of an expression. As in Eno, a list counts as true if it has a condition
// whose status is "True", which allows self.status.conditions.filter(c, c.type == 'Synced').
func truthOf(value any) (holds, isCondition bool) {
	switch value := value.(type) {
	case bool:
		return value, true
	case nil:
		// An optional that is still empty.
		return false, true
	case map[string]any:
		return condition(value).isTrue(), value["status"] != nil
	case []any:
		return slices.ContainsFunc(value, func(item any) bool {
			fields, _ := item.(map[string]any)
			return condition(fields).isTrue()
		}), true
	default:
		return false, false
	}
}
