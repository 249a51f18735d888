package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"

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
		switch holds, err := evaluate(condition.Expression, variables); {
		case err != nil && strings.Contains(condition.Expression, "authorizer."):
			return false, kind.NotModelled("the variable authorizer, in the match condition %q of the webhook %s", condition.Name, h.Name)
		case err != nil:
			failures = append(failures, fmt.Errorf("expression '%s' resulted in error: %w", condition.Expression, err))
		case !holds:
			return false, nil
		}
	}
	if len(failures) == 0 || h.ignoresFailure() {
		return len(failures) == 0, nil
	}
	resource := schema.GroupResource{Group: request.Resource.Group, Resource: request.Resource.Resource}
	return false, apierrors.NewForbidden(resource, request.Name, utilerrors.NewAggregate(failures))
}

// evaluate runs a match condition with the server's own CEL libraries. It names no type of cel-go,
// whose import path changes between releases of the server's module. So it cannot declare the
// variables, and their types are checked only as the expression runs.
func evaluate(expression string, variables map[string]any) (holds bool, err error) {
	var base *environment.EnvSet
	// Later releases have dropped the second parameter, which asks for strict costs.
	switch construct := any(environment.MustBaseEnvSet).(type) {
	case func(*version.Version, bool) *environment.EnvSet:
		base = construct(environment.DefaultCompatibilityVersion(), true)
	case func(*version.Version) *environment.EnvSet:
		base = construct(environment.DefaultCompatibilityVersion())
	default:
		return false, errors.New("the fake cluster does not know this release of k8s.io/apiserver; upgrade kconverge")
	}
	env := base.StoredExpressionsEnv()
	ast, issues := env.Parse(expression)
	if issues.Err() != nil {
		return false, issues.Err()
	}
	program, err := env.Program(ast)
	if err != nil {
		return false, err
	}
	value, _, err := program.Eval(variables)
	return err == nil && value.Value() == true, err
}
