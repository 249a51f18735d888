package webhook

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// Covers reports whether one of the webhook's rules names an operation on a kind.
func (h Hook) Covers(operation admissionv1.Operation, k *kind.Kind, subresource string) bool {
	otherScope := admissionregistrationv1.NamespacedScope
	if k.Is(kind.Namespaced) {
		otherScope = admissionregistrationv1.ClusterScope
	}
	return slices.ContainsFunc(h.Rules, func(rule admissionregistrationv1.RuleWithOperations) bool {
		resource := slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			main, sub, _ := strings.Cut(pattern, "/")
			return lists([]string{main}, k.Plural) && lists([]string{sub}, subresource)
		})
		return resource && *rule.Scope != otherScope && lists(rule.Operations, string(operation)) &&
			lists(rule.APIGroups, k.GVK.Group) && lists(rule.APIVersions, k.GVK.Version)
	})
}

func lists[T ~string](allowed []T, value string) bool {
	return slices.Contains(allowed, T(value)) || slices.Contains(allowed, "*")
}

// Selects reports whether the webhook's selectors take in a request. namespace is nil for a kind
// that lies in none, and either of obj and old may be nil.
func (h Hook) Selects(namespace, obj, old kind.Object) bool {
	inNamespace := namespace == nil || matches(h.NamespaceSelector, namespace)
	return inNamespace && (matches(h.ObjectSelector, obj) || matches(h.ObjectSelector, old))
}

func matches(selector *metav1.LabelSelector, obj kind.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && obj != nil && parsed.Matches(labels.Set(obj.GetLabels()))
}

// MeetsConditions evaluates the webhook's matchConditions. One that is false outweighs another's error.
func (h Hook) MeetsConditions(request admissionv1.AdmissionRequest) (bool, error) {
	if len(h.MatchConditions) == 0 {
		return true, nil
	}
	data, err := json.Marshal(request)
	if err != nil {
		return false, err
	}
	var fields map[string]any
	if err := utiljson.Unmarshal(data, &fields); err != nil {
		return false, err
	}
	variables := map[string]any{"request": fields, "object": fields["object"], "oldObject": fields["oldObject"]}
	var failures []error
	for _, condition := range h.MatchConditions {
		program, err := compile(condition.Expression)
		if err != nil {
			return false, kind.NotModelled("the match condition %q of the webhook %s (%v)", condition.Name, h.Name, err)
		}
		if value, _, err := program.Eval(variables); err != nil {
			failures = append(failures, fmt.Errorf("expression '%s' resulted in error: %w", condition.Expression, err))
		} else if value.Value() != true {
			return false, nil
		}
	}
	if len(failures) == 0 || h.ignoresFailure() {
		return len(failures) == 0, nil
	}
	resource := schema.GroupResource{Group: request.Resource.Group, Resource: request.Resource.Resource}
	return false, apierrors.NewForbidden(resource, request.Name, utilerrors.NewAggregate(failures))
}

// conditionEnv has what a server offers a match condition, except the variable authorizer.
var conditionEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("request", cel.DynType), cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType),
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
		ext.Strings(), ext.Sets(), ext.TwoVarComprehensions(),
		library.URLs(), library.Regex(), library.Lists(), library.Quantity(), library.IP(), library.CIDR(), library.Format(),
	)
})

func compile(expression string) (cel.Program, error) {
	env, err := conditionEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(ast)
}
