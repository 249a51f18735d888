package kinds

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Stage is the place of a kind within its readiness group. Lower stages are applied first, with no wait
// in between, and deleted last.
type Stage int

const (
	// StageDefinitions has the kinds that hold other objects.
	StageDefinitions Stage = iota
	stageClasses
	stageAccess
	// Without the verb bind, a binding is refused unless its role exists.
	// See https://github.com/kubernetes/kubernetes/pull/39383
	stageBindings
	stageConfiguration
	stageWorkloads
	// An APIService or a webhook whose backend does not exist yet makes other requests fail.
	stageExtensions

	// StageInstances is the last stage. It is for the custom resources whose CRD or APIService is in
	// the same set, since their controller and their webhooks usually are too.
	StageInstances
)

// DependencyGroup is the default readiness group of the kinds that others depend on, as in Eno.
const DependencyGroup = -100

var stages = map[schema.GroupKind]Stage{
	{Kind: "Namespace"}: StageDefinitions,
	CRD:                 StageDefinitions,

	{Kind: "LimitRange"}:                                     stageClasses,
	{Kind: "ResourceQuota"}:                                  stageClasses,
	{Group: "networking.k8s.io", Kind: "IngressClass"}:       stageClasses,
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:             stageClasses,
	{Group: "resource.k8s.io", Kind: "DeviceClass"}:          stageClasses,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}:      stageClasses,
	{Group: "storage.k8s.io", Kind: "StorageClass"}:          stageClasses,
	{Group: "storage.k8s.io", Kind: "VolumeAttributesClass"}: stageClasses,

	{Kind: "ServiceAccount"}:                                         stageAccess,
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}:        stageAccess,
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}: stageBindings,
	{Group: "rbac.authorization.k8s.io", Kind: "Role"}:               stageAccess,
	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}:        stageBindings,

	{Kind: "ConfigMap"}:                                 stageConfiguration,
	{Kind: "Secret"}:                                    stageConfiguration,
	{Kind: "Service"}:                                   stageConfiguration,
	{Kind: "PersistentVolume"}:                          stageConfiguration,
	{Kind: "PersistentVolumeClaim"}:                     stageConfiguration,
	{Group: "storage.k8s.io", Kind: "CSIDriver"}:        stageConfiguration,
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: stageConfiguration,
	{Group: "policy", Kind: "PodDisruptionBudget"}:      stageConfiguration,

	APIService: stageExtensions,
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   stageExtensions,
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: stageExtensions,
}

// StageOf returns a kind's stage. Only the caller knows which members belong to [StageInstances].
func StageOf(kind schema.GroupKind) Stage {
	if stage, isListed := stages[kind]; isListed {
		return stage
	}
	return stageWorkloads
}

// IsDependency reports whether a kind is one that workloads depend on, and not the reverse.
func IsDependency(kind schema.GroupKind) bool { return StageOf(kind) < stageWorkloads }

// MayBeWorkload is true for the workloads, and for every kind that has no stage of its own.
func MayBeWorkload(kind schema.GroupKind) bool { return StageOf(kind) == stageWorkloads }

// GrantsAccess is true for roles and their bindings.
func GrantsAccess(kind schema.GroupKind) bool { return kind.Group == rbacv1.GroupName }

// IsBinding is true for RoleBinding and ClusterRoleBinding.
func IsBinding(kind schema.GroupKind) bool { return StageOf(kind) == stageBindings }
