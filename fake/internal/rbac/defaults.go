package rbac

import (
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

const (
	read      = "get list watch"
	write     = "create delete deletecollection patch update"
	readWrite = "create delete deletecollection get list patch update watch"

	aggregateTo = "rbac.authorization.k8s.io/aggregate-to-"
)

// Defaults returns the roles and bindings that a server makes for its users, which nobody may
// change. It leaves out those for the cluster's own components.
var Defaults = sync.OnceValue(func() []kind.Object {
	authentication := on("", read, "configmaps")
	authentication.ResourceNames = []string{"extension-apiserver-authentication"}
	reader := &rbacv1.Role{ObjectMeta: defaultMeta("extension-apiserver-authentication-reader"), Rules: []rbacv1.PolicyRule{authentication}}
	reader.Namespace = metav1.NamespaceSystem
	return []kind.Object{
		reader,
		clusterRole("cluster-admin", everything...),
		aggregating("admin"),
		partOf("admin", aggregating("edit")),
		partOf("edit", aggregating("view")),
		partOf("admin", clusterRole("system:aggregate-to-admin",
			on("authorization.k8s.io", "create", "localsubjectaccessreviews"),
			on(rbacv1.GroupName, readWrite, "rolebindings roles"))),
		partOf("edit", clusterRole("system:aggregate-to-edit", editRules()...)),
		partOf("view", clusterRole("system:aggregate-to-view", viewRules()...)),
		clusterRole("system:auth-delegator",
			on("authentication.k8s.io", "create", "tokenreviews"),
			on("authorization.k8s.io", "create", "subjectaccessreviews")),
		clusterRole("system:basic-user",
			on("authorization.k8s.io", "create", "selfsubjectaccessreviews selfsubjectrulesreviews"),
			on("authentication.k8s.io", "create", "selfsubjectreviews")),
		clusterRole("system:discovery", getting("/api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/")),
		clusterRole("system:monitoring",
			getting("/healthz /healthz/* /livez /livez/* /metrics /metrics/slis /readyz /readyz/*"), on("", "get", "nodes/metrics")),
		clusterRole("system:public-info-viewer", getting("/healthz /livez /readyz /version /version/")),
		clusterRole("system:service-account-issuer-discovery",
			getting("/.well-known/openid-configuration /.well-known/openid-configuration/ /openid/v1/jwks /openid/v1/jwks/")),

		bindGroups("cluster-admin", user.SystemPrivilegedGroup),
		bindGroups("system:basic-user", user.AllAuthenticated),
		bindGroups("system:discovery", user.AllAuthenticated),
		bindGroups("system:monitoring", user.MonitoringGroup),
		bindGroups("system:public-info-viewer", user.AllAuthenticated, user.AllUnauthenticated),
		bindGroups("system:service-account-issuer-discovery", serviceaccount.AllServiceAccountsGroup),
	}
})

func editRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		on("", read, "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy"),
		on("", "impersonate", "serviceaccounts"),
		on("", write, "pods pods/attach pods/exec pods/portforward pods/proxy"),
		on("", "create", "pods/eviction"),
		on("", write, "configmaps events persistentvolumeclaims replicationcontrollers replicationcontrollers/scale "+
			"secrets serviceaccounts services services/proxy"),
		on("", "create", "serviceaccounts/token"),
		on("apps", write, "daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"),
		on("autoscaling", write, "horizontalpodautoscalers"),
		on("batch", write, "cronjobs jobs"),
		on("extensions", write, "daemonsets deployments deployments/rollback deployments/scale ingresses networkpolicies "+
			"replicasets replicasets/scale replicationcontrollers/scale"),
		on("policy", write, "poddisruptionbudgets"),
		on("networking.k8s.io", write, "ingresses networkpolicies"),
		on("coordination.k8s.io", readWrite, "leases"),
		on("resource.k8s.io", write, "resourceclaims resourceclaimtemplates"),
	}
}

func viewRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		on("", read, "configmaps endpoints persistentvolumeclaims persistentvolumeclaims/status pods replicationcontrollers "+
			"replicationcontrollers/scale serviceaccounts services services/status"),
		on("", read, "bindings events limitranges namespaces/status pods/log pods/status replicationcontrollers/status "+
			"resourcequotas resourcequotas/status"),
		on("", read, "namespaces"),
		on("discovery.k8s.io", read, "endpointslices"),
		on("apps", read, "controllerrevisions daemonsets daemonsets/status deployments deployments/scale deployments/status "+
			"replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale statefulsets/status"),
		on("autoscaling", read, "horizontalpodautoscalers horizontalpodautoscalers/status"),
		on("batch", read, "cronjobs cronjobs/status jobs jobs/status"),
		on("extensions", read, "daemonsets daemonsets/status deployments deployments/scale deployments/status ingresses ingresses/status "+
			"networkpolicies replicasets replicasets/scale replicasets/status replicationcontrollers/scale"),
		on("policy", read, "poddisruptionbudgets poddisruptionbudgets/status"),
		on("networking.k8s.io", read, "ingresses ingresses/status networkpolicies"),
		on("resource.k8s.io", read, "resourceclaims resourceclaims/status resourceclaimtemplates"),
	}
}

func on(group, verbs, resources string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Verbs: strings.Fields(verbs), Resources: strings.Fields(resources)}
}

func getting(urls string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: strings.Fields(urls)}
}

func defaultMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:        name,
		Labels:      map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"},
		Annotations: map[string]string{rbacv1.AutoUpdateAnnotationKey: "true"},
	}
}

func clusterRole(name string, rules ...rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{ObjectMeta: defaultMeta(name), Rules: rules}
}

func aggregating(name string) *rbacv1.ClusterRole {
	role := clusterRole(name)
	role.AggregationRule = &rbacv1.AggregationRule{
		ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{aggregateTo + name: "true"}}},
	}
	return role
}

func partOf(whole string, role *rbacv1.ClusterRole) *rbacv1.ClusterRole {
	role.Labels[aggregateTo+whole] = "true"
	return role
}

func bindGroups(role string, groups ...string) *rbacv1.ClusterRoleBinding {
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: defaultMeta(role),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}
	for _, group := range groups {
		binding.Subjects = append(binding.Subjects, rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: group})
	}
	return binding
}
