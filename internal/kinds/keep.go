package kinds

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Keep names fields that belong to the cluster, unless the manifest sets them or once did. A replace
// and an adoption leave them in place.
type Keep struct {
	Paths []objpath.Path
	// Keys, if set, limits the rule to those keys of a map that pass the test.
	Keys func(key string) bool
	// OwnedBy, if set, limits the rule to the fields that this manager owns.
	OwnedBy string
	// IsPlaceholder, if set, says which values in a manifest mean "unset".
	IsPlaceholder func(value any) bool
	// Always keeps the live value even if we applied it.
	Always bool
	// Generated values belong to one uid, so they are dropped from an exported manifest.
	Generated bool
	// When, if set, limits the rule to some objects. live is nil if there is none.
	When func(desired, live map[string]any) bool
}

// Keeps returns the rules that apply to an object. replicaPath is for a custom kind with a scale
// subresource.
func Keeps(gk schema.GroupKind, replicaPath []string, desired, live map[string]any) []Keep {
	rules := slices.Concat(everyKind, keeps[gk])
	if replicaPath != nil {
		rules = append(rules, Keep{Paths: []objpath.Path{objpath.OfFields(replicaPath...)}, Always: true})
	}
	return slices.DeleteFunc(rules, func(k Keep) bool { return k.When != nil && !k.When(desired, live) })
}

var (
	everyKind = []Keep{
		{Paths: paths("metadata.finalizers", "metadata.ownerReferences", "metadata.generateName")},
		{Paths: under("metadata.annotations", BorrowedKey, OfferKey)},
		// Removing the stamp of `kubectl rollout restart` would restart the pods again.
		// See https://github.com/kubernetes/kubernetes/blob/e93af314d654/staging/src/k8s.io/kubectl/pkg/polymorphichelpers/objectrestarter.go
		{Paths: under("spec.template.metadata.annotations", "kubectl.kubernetes.io/restartedAt")},
	}
	replicas = Keep{Paths: paths("spec.replicas"), Always: true}
	// Once an object is marked immutable, the mark cannot be taken back.
	immutable = Keep{Paths: paths("immutable")}
	webhooks  = []Keep{{Paths: paths("webhooks[*].clientConfig.caBundle"), IsPlaceholder: isBlankCABundle}}
	// The server gives these to a Job's pod template, unless it has manualSelector.
	// See generateSelector in https://github.com/kubernetes/kubernetes/blob/36f36813ae40/pkg/registry/batch/job/strategy.go
	jobLabels = []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"}

	labelsAndAnnotations = paths("metadata.labels[*]", "metadata.annotations[*]")
)

var keeps = map[schema.GroupKind][]Keep{
	deployment: {replicas, annotations(counters[deployment])},
	{Group: "apps", Kind: "ReplicaSet"}: {replicas, annotations(
		"deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history",
		"deployment.kubernetes.io/desired-replicas", "deployment.kubernetes.io/max-replicas")},
	statefulSet:                     {replicas},
	{Kind: "ReplicationController"}: {replicas},
	{Group: "batch", Kind: "Job"}: {
		annotations("batch.kubernetes.io/job-tracking", "batch.kubernetes.io/cronjob-scheduled-timestamp"),
		// A Job with no labels gets its template's.
		{Paths: paths("metadata.labels"), When: func(job, _ map[string]any) bool { return jsonval.IsZero(jsonval.Get(job, "metadata", "labels")) }},
		{
			Paths: slices.Concat(paths("spec.selector"),
				under("spec.template.metadata.labels", jobLabels...), under("metadata.labels", jobLabels...)),
			Generated: true,
			When:      func(job, _ map[string]any) bool { return jsonval.Get(job, "spec", "manualSelector") != true },
		},
	},
	// Admission and the scheduler add to a pod's spec, and none of it can be taken back.
	{Kind: "Pod"}: {
		{Paths: paths("spec")},
		keysStartingWith("kubernetes.io/limit-ranger", "kubernetes.io/config.", "topology.kubernetes.io/",
			"container.apparmor.security.beta.kubernetes.io/", "seccomp.security.alpha.kubernetes.io/",
			"openshift.io/scc", "security.openshift.io/", "k8s.ovn.org/", "k8s.v1.cni.cncf.io/network-status", "cni.projectcalico.org/"),
	},
	service: {
		annotations("cloud.google.com/neg-status", "metallb.io/ip-allocated-from-pool", "metallb.universe.tf/ip-allocated-from-pool",
			"service.alpha.openshift.io/serving-cert-signed-by", "service.beta.openshift.io/serving-cert-signed-by"),
		{IsPlaceholder: jsonval.IsZero, Paths: paths("spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies", "spec.ipFamilyPolicy",
			"spec.ports[*].nodePort", "spec.healthCheckNodePort")},
		{Paths: paths("spec.loadBalancerClass"), When: isLoadBalancer},
	},
	{Kind: "Endpoints"}:                           {annotations("endpoints.kubernetes.io/last-change-trigger-time", "endpoints.kubernetes.io/over-capacity")},
	{Group: "networking.k8s.io", Kind: "Ingress"}: {{Paths: paths("spec.ingressClassName")}},
	PersistentVolumeClaim: {
		{Paths: paths("spec.volumeName"), IsPlaceholder: jsonval.IsZero},
		{Paths: paths("spec.storageClassName", "spec.volumeAttributesClassName")},
		annotations("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller", "pv.kubernetes.io/migrated-to",
			"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner",
			"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-resizer"),
	},
	persistentVolume: {
		{Paths: paths("spec.claimRef"), IsPlaceholder: jsonval.IsZero},
		annotations("pv.kubernetes.io/bound-by-controller", "pv.kubernetes.io/provisioned-by", "pv.kubernetes.io/migrated-to",
			"volume.kubernetes.io/provisioner-deletion-secret-name", "volume.kubernetes.io/provisioner-deletion-secret-namespace",
			"volume.alpha.kubernetes.io/pre-resize-capacity"),
	},
	ServiceAccount: {
		{Paths: paths("secrets"), IsPlaceholder: jsonval.IsZero},
		annotations("openshift.io/internal-registry-pull-secret-ref"),
	},
	{Kind: "ConfigMap"}: {immutable},
	Secret: {immutable, {Paths: paths("type")}, {
		Paths: slices.Concat(under("data", "token", "ca.crt", "namespace"),
			under("metadata.annotations", "kubernetes.io/service-account.uid"),
			under("metadata.labels", "kubernetes.io/legacy-token-last-used", "kubernetes.io/legacy-token-invalid-since")),
		IsPlaceholder: jsonval.IsZero,
		When:          isTokenSecret,
	}},
	Namespace: {
		{Paths: paths("spec.finalizers", `metadata.labels["kubernetes.io/metadata.name"]`)},
		keysStartingWith("openshift.io/sa.scc.", "security.openshift.io/"),
	},
	node: {
		{Paths: paths("spec.podCIDR", "spec.podCIDRs", "spec.providerID"), IsPlaceholder: jsonval.IsZero},
		{Paths: paths("spec.taints", "spec.unschedulable")},
		{Paths: labelsAndAnnotations, Keys: describesNode},
		{Paths: labelsAndAnnotations, OwnedBy: "kubelet"},
	},
	// A controller writes the rules of an aggregated role.
	// See ClusterRole.AggregationRule in https://github.com/kubernetes/api/blob/v0.34.3/rbac/v1/types.go
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}: {{Paths: paths("rules"), IsPlaceholder: jsonval.IsZero, When: hasField("aggregationRule")}},

	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}: webhooks,
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:   webhooks,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}: {{
		Paths: paths("spec.caBundle"), IsPlaceholder: isBlankCABundle,
		When: func(service, _ map[string]any) bool {
			return jsonval.Get(service, "spec", "service") != nil && jsonval.Get(service, "spec", "insecureSkipTLSVerify") != true
		},
	}},
	CRD: {{
		Paths: paths("spec.conversion.webhook.clientConfig.caBundle"), IsPlaceholder: isBlankCABundle,
		When: hasField("spec", "conversion", "webhook"),
	}},
}

func annotations(keys ...string) Keep { return Keep{Paths: under("metadata.annotations", keys...)} }

// keysStartingWith keeps the labels and annotations that have one of the prefixes.
func keysStartingWith(prefixes ...string) Keep {
	return Keep{Paths: labelsAndAnnotations, Keys: func(key string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	}}
}

// describesNode is true for the keys that Kubernetes reserves, and of the storage drivers' topology
// keys. Pods are scheduled by them.
func describesNode(key string) bool {
	domain, _, hasDomain := strings.Cut(key, "/")
	isReserved := strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io")
	return hasDomain && key != LastApplied && (isReserved || strings.HasPrefix(domain, "topology."))
}

// isBlankCABundle is true for what manifests write where a CA will be injected. Older servers needed
// a value there, so it is often a line break, which is "Cg==" in base64, or the two characters \n.
func isBlankCABundle(value any) bool {
	encoded, isText := value.(string)
	bundle, err := base64.StdEncoding.DecodeString(encoded)
	return isText && err == nil && (strings.TrimSpace(string(bundle)) == "" || string(bundle) == `\n`)
}

func isTokenSecret(desired, live map[string]any) bool {
	return cmp.Or(jsonval.String(desired, "type"), jsonval.String(live, "type")) == "kubernetes.io/service-account-token"
}

func isLoadBalancer(desired, _ map[string]any) bool {
	return jsonval.String(desired, "spec", "type") == "LoadBalancer"
}

// hasField returns a test of whether the desired object has a value under the keys.
func hasField(keys ...string) func(desired, live map[string]any) bool {
	return func(desired, _ map[string]any) bool { return jsonval.Get(desired, keys...) != nil }
}
