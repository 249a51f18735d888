package ready

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/kinds"
)

// The stages within a readiness group, in the order of applying. Teardown goes the other way.
const (
	stageDefinitions = iota
	stageClasses
	stageAccess
	stageConfiguration
	stageWorkloads
	// An APIService or a webhook whose backend does not exist yet makes other requests fail.
	stageExtensions

	// StageInstances is the last stage. It is for the custom resources whose CRD is in the same set,
	// since their controller and their webhooks usually are too.
	StageInstances
)

// dependencyGroup is the default readiness group of the kinds that others depend on, as in Eno.
const dependencyGroup = -100

var stages = map[schema.GroupKind]int{
	{Kind: "Namespace"}: stageDefinitions,
	kinds.CRD:           stageDefinitions,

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
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}: stageAccess,
	{Group: "rbac.authorization.k8s.io", Kind: "Role"}:               stageAccess,
	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}:        stageAccess,

	{Kind: "ConfigMap"}:                                 stageConfiguration,
	{Kind: "Secret"}:                                    stageConfiguration,
	{Kind: "Service"}:                                   stageConfiguration,
	{Kind: "PersistentVolume"}:                          stageConfiguration,
	{Kind: "PersistentVolumeClaim"}:                     stageConfiguration,
	{Group: "storage.k8s.io", Kind: "CSIDriver"}:        stageConfiguration,
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: stageConfiguration,
	{Group: "policy", Kind: "PodDisruptionBudget"}:      stageConfiguration,

	apiService: stageExtensions,
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   stageExtensions,
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: stageExtensions,
}

// Stage returns the place of a kind within its readiness group, counted from 0. Lower stages are
// applied first, with no wait in between. Only the caller knows which members belong to
// [StageInstances].
func Stage(kind schema.GroupKind) int {
	if stage, isListed := stages[kind]; isListed {
		return stage
	}
	return stageWorkloads
}

// MayRunPods reports whether a kind is a workload or a custom kind.
func MayRunPods(kind schema.GroupKind) bool {
	isCronJob := kind == schema.GroupKind{Group: "batch", Kind: "CronJob"}
	return isCronJob || (Stage(kind) == stageWorkloads && !ByExistence(kind))
}

func defaultReadinessGroup(kind schema.GroupKind) int {
	if Stage(kind) < stageWorkloads {
		return dependencyGroup
	}
	return 0
}
