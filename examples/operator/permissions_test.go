package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/internal/testenv"
	kreconcile "github.com/kconverge/kconverge/reconcile"
)

// These stand among a feature's verbs for those that are not on the object itself.
const (
	onOwner  = "update on the owner's finalizers"
	getOwner = "get on the owner"
)

// feature is a row of the table in docs/formats-and-limits.md.
type feature struct {
	name  string
	verbs []string
	// before is the spec that exists, and after the one to apply. Without after, the call is Delete.
	before, after string
	// directive is a key=value.
	directive               string
	disableSSA, plan        bool
	ownedBefore, ownedAfter bool
	// want is the Action, or "immutable" for an ImmutableError.
	want kreconcile.Action
}

var features = []feature{
	{name: "create by `ssa`", verbs: []string{"get", "create", "patch"}, after: "{a: 1}", want: kreconcile.Created},
	{name: "create by `merge`", verbs: []string{"get", "create"}, after: "{a: 1}", disableSSA: true, want: kreconcile.Created},
	{name: "create by `replace`", verbs: []string{"get", "create"}, after: "{a: 1}", directive: "replace=true", want: kreconcile.Created},
	{name: "update by `ssa`", verbs: []string{"get", "patch"}, before: "{a: 1}", after: "{a: 2}", want: kreconcile.Updated},
	{name: "update by `merge`", verbs: []string{"get", "patch"}, before: "{a: 1}", after: "{a: 2}", disableSSA: true, want: kreconcile.Updated},
	{name: "update by `merge` that stores a null", verbs: []string{"get", "update"}, before: "{a: 1}", after: "{a: null}", disableSSA: true, want: kreconcile.Updated},
	{name: "update by `replace`", verbs: []string{"get", "update"}, before: "{a: 1}", after: "{a: 2}", directive: "replace=true", want: kreconcile.Updated},
	{name: "`Plan` of an update by `ssa`", verbs: []string{"get", "patch"}, before: "{a: 1}", after: "{a: 2}", plan: true, want: kreconcile.Updated},
	{name: "`ImmutableError`, told from other refusals by dry runs", verbs: []string{"get", "create", "patch", "update"}, before: "{id: 1}", after: "{id: 2}", want: "immutable"},
	{name: "`recreate`", verbs: []string{"get", "create", "patch", "update", "delete"}, before: "{id: 1}", after: "{id: 2}", directive: "recreate=true", want: kreconcile.Recreated},
	{name: "`Delete`", verbs: []string{"get", "delete"}, before: "{a: 1}", want: kreconcile.Deleted},
	{name: "`Delete` with `deletion-strategy: orphan`", verbs: []string{"get", "patch"}, before: "{a: 1}", directive: "deletion-strategy=orphan", ownedBefore: true, ownedAfter: true, want: kreconcile.Updated},
}

// ownerFeatures hold on a server with the admission plugin OwnerReferencesPermissionEnforcement.
var ownerFeatures = []feature{
	{name: "create by `ssa`, `WithOwner`", verbs: []string{"get", "create", "patch", onOwner}, after: "{a: 1}", ownedAfter: true, want: kreconcile.Created},
	{name: "update by `ssa` that keeps the owner", verbs: []string{"get", "patch"}, before: "{a: 1}", after: "{a: 2}", ownedBefore: true, ownedAfter: true, want: kreconcile.Updated},
	{name: "update by `ssa` that adds the owner", verbs: []string{"get", "patch", "delete", getOwner, onOwner}, before: "{a: 1}", after: "{a: 1}", ownedAfter: true, want: kreconcile.Updated},
	{name: "`orphan`, which removes the owner", verbs: []string{"get", "patch", "delete"}, before: "{a: 1}", directive: "deletion-strategy=orphan", ownedBefore: true, ownedAfter: true, want: kreconcile.Updated},
}

func TestTheVerbsThatEachFeatureNeeds(t *testing.T) {
	checkFeatures(t, testenv.Real(t), features)
}

func TestTheDocsListTheseVerbs(t *testing.T) {
	page, err := os.ReadFile("../../docs/formats-and-limits.md")
	require.NoError(t, err)
	for _, f := range slices.Concat(features, ownerFeatures) {
		assert.Contains(t, string(page), fmt.Sprintf("| %s | %s |\n", f.name, strings.Join(f.verbs, ", ")))
	}
}

// checkFeatures shows that each feature works with its verbs, and is forbidden without any one of them.
func checkFeatures(t *testing.T, admin *rest.Config, features []feature) {
	c, err := client.New(admin, client.Options{})
	require.NoError(t, err)
	require.NoError(t, client.IgnoreAlreadyExists(c.Create(t.Context(), parse(t, noteCRD))))
	eventually(t, func(collect *assert.CollectT) {
		assert.NoError(collect, c.Create(context.Background(), note(t, "default", "{}"), client.DryRunAll))
	})
	for _, f := range features {
		t.Run(f.name, func(t *testing.T) {
			got, err := f.try(t, admin, c, f.verbs)
			require.NoError(t, err)
			assert.Equal(t, f.want, got)
			for i, verb := range f.verbs {
				_, err := f.try(t, admin, c, slices.Delete(slices.Clone(f.verbs), i, i+1))
				assert.ErrorContains(t, err, "is forbidden", "without %s", verb)
			}
		})
	}
}

func (f feature) try(t *testing.T, admin *rest.Config, c client.Client, verbs []string) (kreconcile.Action, error) {
	namespace := testenv.Namespace(t, admin)
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "owner"}}
	require.NoError(t, c.Create(t.Context(), owner))
	call := func(cfg *rest.Config, spec string, owned, plan bool) (kreconcile.Result, error) {
		applier, err := kreconcile.NewForConfig(cfg, kreconcile.Options{FieldManager: operatorName, DisableSSA: f.disableSSA})
		require.NoError(t, err)
		var opts []kreconcile.Option
		// Applied as an orphan, the object would have no reference for Delete to remove.
		if key, value, ok := strings.Cut(f.directive, "="); ok && (value != "orphan" || spec == "") {
			opts = append(opts, kreconcile.WithDirectives(map[string]string{key: value}))
		}
		if owned {
			opts = append(opts, kreconcile.WithOwner(owner))
		}
		switch {
		case spec == "":
			return applier.Delete(t.Context(), note(t, namespace, "{}"), opts...)
		case plan:
			return applier.Plan(t.Context(), note(t, namespace, spec), opts...)
		default:
			return applier.Apply(t.Context(), note(t, namespace, spec), opts...)
		}
	}
	if f.before != "" {
		_, err := call(admin, f.before, f.ownedBefore, false)
		require.NoError(t, err)
	}
	result, err := call(testenv.Restricted(t, admin, namespace, rulesFor(verbs)...), f.after, f.ownedAfter, f.plan)
	if errors.As(err, new(*kreconcile.ImmutableError)) {
		return "immutable", nil
	}
	return result.Action, err
}

func rulesFor(verbs []string) (rules []rbacv1.PolicyRule) {
	for _, verb := range verbs {
		rule := rbacv1.PolicyRule{APIGroups: []string{"test.example.com"}, Resources: []string{"notes"}, Verbs: []string{verb}}
		switch verb {
		case onOwner:
			rule = rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps/finalizers"}, Verbs: []string{"update"}}
		case getOwner:
			rule = rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}}
		}
		rules = append(rules, rule)
	}
	return rules
}

// noteCRD has a free-form spec, in which null is a value, and an immutable id.
const noteCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.test.example.com}
spec:
  group: test.example.com
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                id: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}
`

func note(t *testing.T, namespace, spec string) *unstructured.Unstructured {
	return parse(t, fmt.Sprintf("apiVersion: test.example.com/v1\nkind: Note\nmetadata: {namespace: %s, name: note}\nspec: %s", namespace, spec))
}

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &obj.Object))
	return obj
}
