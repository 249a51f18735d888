package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Keep names fields that are the cluster's unless the manifest gives or once gave them a value.
// They outlive a replace and an adoption.
type Keep struct {
	Paths []objpath.Path
	// Placeholder makes an empty value in a manifest mean "unset".
	Placeholder bool
	// Always keeps the live value even if we applied it.
	Always bool
	// Generated values belong to one uid, so they are dropped from an exported manifest.
	Generated bool
	// When, if set, limits the rule to some desired objects.
	When func(desired map[string]any) bool
}

// Keeps returns the rules that hold for a desired object. replicaPath is for a custom kind with
// a scale subresource.
func Keeps(gk schema.GroupKind, replicaPath []string, desired map[string]any) []Keep {
	rules := slices.Concat(everyKind, keeps[gk])
	if replicaPath != nil {
		rules = append(rules, Keep{Paths: []objpath.Path{objpath.OfFields(replicaPath...)}, Always: true})
	}
	return slices.DeleteFunc(rules, func(k Keep) bool { return k.When != nil && !k.When(desired) })
}

var (
	everyKind = []Keep{{Paths: paths("metadata.finalizers", "metadata.ownerReferences", "metadata.generateName")}}
	replicas  = Keep{Paths: paths("spec.replicas"), Always: true}
	webhooks  = []Keep{{Paths: paths("webhooks[*].clientConfig.caBundle"), Placeholder: true}}
	jobLabels = []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"}
)

var keeps = map[schema.GroupKind][]Keep{
	deployment: {replicas, annotations(counters[deployment])},
	{Group: "apps", Kind: "ReplicaSet"}: {replicas, annotations(
		"deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history",
		"deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas")},
	{Group: "apps", Kind: "StatefulSet"}: {replicas},
	{Kind: "ReplicationController"}:      {replicas},
	job: {
		annotations("batch.kubernetes.io/job-tracking", "batch.kubernetes.io/cronjob-scheduled-timestamp"),
		// A Job with no labels gets its template's.
		{Paths: paths("metadata.labels"), When: func(job map[string]any) bool { return jsonval.IsZero(jsonval.Get(job, "metadata", "labels")) }},
		{
			Paths: slices.Concat(paths("spec.selector"),
				under("spec.template.metadata.labels", jobLabels...), under("metadata.labels", jobLabels...)),
			Generated: true,
			When:      func(job map[string]any) bool { return jsonval.Get(job, "spec", "manualSelector") != true },
		},
	},
	// Admission and the scheduler add to a pod's spec, and none of it can be taken back.
	{Kind: "Pod"}: {{Paths: paths("spec")}, annotations("kubernetes.io/limit-ranger")},
	{Kind: "Service"}: {
		{Placeholder: true, Paths: paths("spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.ipFamilyPolicy",
			"spec.ports[*].nodePort", "spec.healthCheckNodePort")},
		{Paths: paths("spec.loadBalancerClass"), When: has("LoadBalancer", "spec", "type")},
	},
	{Kind: "Endpoints"}:                           {annotations("endpoints.kubernetes.io/last-change-trigger-time", "endpoints.kubernetes.io/over-capacity")},
	{Group: "networking.k8s.io", Kind: "Ingress"}: {{Paths: paths("spec.ingressClassName")}},
	claim: {
		{Paths: paths("spec.volumeName"), Placeholder: true},
		{Paths: paths("spec.storageClassName", "spec.volumeAttributesClassName")},
		annotations("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "pv.kubernetes.io/migrated-to",
			"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner",
			"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-resizer"),
	},
	volume: {
		{Paths: paths("spec.claimRef"), Placeholder: true},
		annotations("pv.kubernetes.io/bound-by-controller", "pv.kubernetes.io/provisioned-by", "pv.kubernetes.io/migrated-to",
			"volume.kubernetes.io/provisioner-deletion-secret-name", "volume.kubernetes.io/provisioner-deletion-secret-namespace",
			"volume.alpha.kubernetes.io/pre-resize-capacity"),
	},
	{Kind: "ServiceAccount"}: {{Paths: paths("secrets"), Placeholder: true}},
	Secret: {{
		Paths: slices.Concat(under("data", "token", "ca.crt", "namespace"),
			under("metadata.annotations", "kubernetes.io/service-account.uid"),
			under("metadata.labels", "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since")),
		Placeholder: true,
		When:        has("kubernetes.io/service-account-token", "type"),
	}},
	namespace: {{Paths: paths("spec.finalizers", `metadata.labels["kubernetes.io/metadata.name"]`)}},
	{Kind: "Node"}: {
		{Paths: paths("spec.podCIDR", "spec.podCIDRs", "spec.providerID"), Placeholder: true},
		{Paths: paths("spec.taints")},
		annotations("node.alpha.kubernetes.io/ttl", "volumes.kubernetes.io/controller-managed-attach-detach", "csi.volume.kubernetes.io/nodeid"),
	},
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}: {{Paths: paths("rules"), Placeholder: true, When: has(nil, "aggregationRule")}},

	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: webhooks,
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   webhooks,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}: {{
		Paths: paths("spec.caBundle"), Placeholder: true,
		When: func(service map[string]any) bool {
			return jsonval.Get(service, "spec", "service") != nil && jsonval.Get(service, "spec", "insecureSkipTLSVerify") != true
		},
	}},
	CRD: {{
		Paths: paths("spec.conversion.webhook.clientConfig.caBundle"), Placeholder: true,
		When: has(nil, "spec", "conversion", "webhook"),
	}},
}

func annotations(keys ...string) Keep { return Keep{Paths: under("metadata.annotations", keys...)} }

// has tests for a string under the keys, or with nil for any value.
func has(want any, keys ...string) func(map[string]any) bool {
	return func(obj map[string]any) bool {
		v := jsonval.Get(obj, keys...)
		return v != nil && (want == nil || v == want)
	}
}
