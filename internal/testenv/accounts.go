package testenv

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// AsServiceAccount returns a config whose only credential is a token of an existing ServiceAccount.
func AsServiceAccount(t testing.TB, admin *rest.Config, namespace, name string) *rest.Config {
	t.Helper()
	reply, err := clientset(t, admin).CoreV1().ServiceAccounts(namespace).
		CreateToken(t.Context(), name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	require.NoError(t, err)
	cfg := rest.AnonymousClientConfig(admin)
	cfg.BearerToken = reply.Status.Token
	return cfg
}

// Restricted returns the config of a new ServiceAccount that has only these rules, in one namespace.
func Restricted(t testing.TB, admin *rest.Config, namespace string, rules ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	client, ctx := clientset(t, admin), t.Context()
	account, err := client.CoreV1().ServiceAccounts(namespace).
		Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{GenerateName: "restricted-"}}, metav1.CreateOptions{})
	require.NoError(t, err)
	named := metav1.ObjectMeta{Name: account.Name}
	_, err = client.RbacV1().Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: named, Rules: rules}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = client.RbacV1().RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named,
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account.Name, Namespace: namespace}},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: account.Name},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	cfg := AsServiceAccount(t, admin, namespace, account.Name)
	if len(rules) > 0 {
		AwaitRule(t, cfg, namespace, rules[0])
	}
	return cfg
}

// AwaitRule waits until a rule holds for cfg's user, since the authoriser reads roles from a cache.
func AwaitRule(t testing.TB, cfg *rest.Config, namespace string, rule rbacv1.PolicyRule) {
	t.Helper()
	resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: resource, Subresource: subresource,
	}
	reviews := clientset(t, cfg).AuthorizationV1().SelfSubjectAccessReviews()
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		reply, err := reviews.Create(t.Context(), review, metav1.CreateOptions{})
		require.NoError(c, err)
		assert.True(c, reply.Status.Allowed)
	}, 2*time.Minute, 20*time.Millisecond)
}
