package builtin

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/api/validation/path"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/columns"
	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/openapi"
)

// row is one built-in resource. Lists of names are separated by spaces.
type row struct {
	kind       string
	traits     kind.Traits
	short      string
	category   string
	name       apivalidation.ValidateNameFunc // default: a DNS subdomain
	scale      *kind.Scale
	selectable string // dotted paths, or selector=path
	resets     string // what /status cannot change, beyond the spec
	warning    string
	rules      ruleSet
	extra      []subresource
}

// Short names for the traits that most rows have.
const (
	ns             = kind.Namespaced
	status         = kind.HasStatus
	createOnUpdate = kind.CreateOnUpdate
	needsVersion   = kind.NeedsVersion
	returnsDeleted = kind.ReturnsDeleted
	orphans        = kind.OrphansByDefault
	workload       = kind.Workload
	command        = kind.Command
	unmodelled     = kind.Unmodelled
)

var (
	anyName  = path.ValidatePathSegmentName
	replicas = &kind.Scale{Spec: "spec.replicas", Status: "status.replicas", Selector: "spec.selector"}
)

const eventReference = "kind namespace name uid apiVersion resourceVersion fieldPath"

var table = []struct {
	groupVersion string
	rows         []row
}{
	{"v1", []row{
		{kind: "Binding", traits: ns | command},
		{kind: "ComponentStatus", traits: unmodelled},
		{kind: "ConfigMap", traits: ns, short: "cm", rules: configMapRules},
		{kind: "Endpoints", traits: ns | createOnUpdate, short: "ep", rules: endpointsRules,
			warning: "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"},
		{kind: "Event", traits: ns | createOnUpdate, short: "ev", name: anyName, rules: coreEventRules,
			selectable: prefixed("involvedObject.", eventReference) + " reason reportingComponent type source=source.component"},
		{kind: "LimitRange", traits: ns | createOnUpdate, short: "limits", rules: limitRangeRules},
		{kind: "Namespace", traits: status | returnsDeleted, short: "ns", name: apivalidation.NameIsDNSLabel, selectable: "status.phase", rules: namespaceRules},
		{kind: "Node", traits: status | kind.CreatesStatus, short: "no", selectable: "spec.unschedulable", rules: nodeRules},
		{kind: "PersistentVolume", traits: status | returnsDeleted, short: "pv", rules: volumeRules},
		{kind: "PersistentVolumeClaim", traits: ns | status | returnsDeleted, short: "pvc", rules: claimRules},
		{kind: "Pod", traits: ns | workload | status | returnsDeleted, short: "po", category: "all", resets: "metadata.ownerReferences", rules: podRules, extra: podCommands,
			selectable: prefixed("spec.", "nodeName restartPolicy schedulerName serviceAccountName hostNetwork") +
				" status.phase status.podIP status.nominatedNodeName"},
		{kind: "PodTemplate", traits: ns | returnsDeleted, rules: podTemplateRules},
		{kind: "ReplicationController", traits: ns | workload | status | orphans, short: "rc", category: "all", scale: replicas,
			selectable: "status.replicas", rules: replicationControllerRules},
		{kind: "ResourceQuota", traits: ns | status | returnsDeleted, short: "quota"},
		{kind: "Secret", traits: ns, selectable: "type", rules: secretRules},
		{kind: "Service", traits: ns | kind.Allocates | status | createOnUpdate | returnsDeleted, short: "svc", category: "all", name: apivalidation.NameIsDNS1035Label,
			selectable: "spec.clusterIP spec.type", rules: serviceRules},
		{kind: "ServiceAccount", traits: ns | returnsDeleted, short: "sa", extra: tokenCommand},
	}},
	{"apps/v1", []row{
		{kind: "ControllerRevision", traits: ns},
		{kind: "DaemonSet", traits: ns | workload | status, short: "ds", category: "all", rules: daemonSetRules},
		{kind: "Deployment", traits: ns | workload | status, short: "deploy", category: "all", scale: replicas, resets: "metadata.labels", rules: deploymentRules},
		{kind: "ReplicaSet", traits: ns | workload | status, short: "rs", category: "all", scale: replicas, selectable: "status.replicas", rules: replicaSetRules},
		{kind: "StatefulSet", traits: ns | workload | status, short: "sts", category: "all", name: apivalidation.NameIsDNSLabel, scale: replicas, rules: statefulSetRules},
	}},
	{"events.k8s.io/v1", []row{
		{kind: "Event", traits: ns | createOnUpdate, short: "ev", selectable: prefixed("regarding.", eventReference) + " reason reportingController type"},
	}},
	{"authentication.k8s.io/v1", []row{{kind: "SelfSubjectReview", traits: command}, {kind: "TokenReview", traits: command}}},
	{"authorization.k8s.io/v1", []row{
		{kind: "LocalSubjectAccessReview", traits: ns | command, rules: localAccessReviewRules},
		{kind: "SelfSubjectAccessReview", traits: command, rules: selfAccessReviewRules},
		{kind: "SelfSubjectRulesReview", traits: command},
		{kind: "SubjectAccessReview", traits: command, rules: accessReviewRules},
	}},
	{"autoscaling/v2", []row{{kind: "HorizontalPodAutoscaler", traits: ns | status, short: "hpa", category: "all", rules: autoscalerRules}}},
	{"autoscaling/v1", []row{{kind: "HorizontalPodAutoscaler", traits: ns | status, short: "hpa", category: "all", rules: autoscalerV1Rules}}},
	{"batch/v1", []row{
		{kind: "CronJob", traits: ns | status, short: "cj", category: "all", rules: cronJobRules},
		{kind: "Job", traits: ns | workload | status | orphans, category: "all", selectable: "status.successful=status.succeeded", rules: jobRules},
	}},
	{"certificates.k8s.io/v1", []row{
		{kind: "CertificateSigningRequest", traits: status | kind.FixedSpec, short: "csr", name: anyName, selectable: "spec.signerName",
			resets: "status.conditions", rules: signingRequestRules, extra: approval},
	}},
	{"networking.k8s.io/v1", []row{
		{kind: "IngressClass", rules: ingressClassRules},
		{kind: "Ingress", traits: ns | status, short: "ing", rules: ingressRules},
		{kind: "IPAddress", traits: unmodelled},
		{kind: "NetworkPolicy", traits: ns, short: "netpol", rules: networkPolicyRules},
		{kind: "ServiceCIDR", traits: unmodelled},
	}},
	{"policy/v1", []row{{kind: "PodDisruptionBudget", traits: ns | status | needsVersion, short: "pdb", name: anyName, rules: budgetRules}}},
	{"rbac.authorization.k8s.io/v1", []row{
		{kind: "ClusterRoleBinding", traits: createOnUpdate, name: anyName, rules: clusterRoleBindingRules},
		{kind: "ClusterRole", traits: createOnUpdate, name: anyName, rules: clusterRoleRules},
		{kind: "RoleBinding", traits: ns | createOnUpdate, name: anyName, rules: roleBindingRules},
		{kind: "Role", traits: ns | createOnUpdate, name: anyName, rules: roleRules},
	}},
	{"storage.k8s.io/v1", []row{
		{kind: "CSIDriver", traits: needsVersion | returnsDeleted, rules: driverRules},
		{kind: "CSINode", traits: needsVersion | returnsDeleted},
		{kind: "CSIStorageCapacity", traits: ns | needsVersion},
		{kind: "StorageClass", traits: returnsDeleted, short: "sc", rules: storageClassRules},
		{kind: "VolumeAttachment", traits: status | needsVersion | returnsDeleted},
		{kind: "VolumeAttributesClass", traits: returnsDeleted, short: "vac"},
	}},
	{"admissionregistration.k8s.io/v1", []row{
		{kind: "MutatingWebhookConfiguration", traits: needsVersion, category: "api-extensions", rules: mutatingWebhookRules},
		{kind: "ValidatingAdmissionPolicy", traits: status | needsVersion, category: "api-extensions", rules: specOnly},
		{kind: "ValidatingAdmissionPolicyBinding", traits: needsVersion, category: "api-extensions", rules: specOnly},
		{kind: "ValidatingWebhookConfiguration", traits: needsVersion, category: "api-extensions", rules: validatingWebhookRules},
	}},
	{"scheduling.k8s.io/v1", []row{{kind: "PriorityClass", short: "pc", rules: priorityClassRules}}},
	{"coordination.k8s.io/v1", []row{{kind: "Lease", traits: ns | createOnUpdate | needsVersion}}},
	{"node.k8s.io/v1", []row{{kind: "RuntimeClass", traits: createOnUpdate | needsVersion}}},
	{"discovery.k8s.io/v1", []row{{kind: "EndpointSlice", traits: ns, rules: endpointSliceRules}}},
	{"resource.k8s.io/v1", []row{
		{kind: "DeviceClass", traits: unmodelled}, {kind: "ResourceClaim", traits: ns | unmodelled},
		{kind: "ResourceClaimTemplate", traits: ns | unmodelled}, {kind: "ResourceSlice", traits: unmodelled},
	}},
	{"flowcontrol.apiserver.k8s.io/v1", []row{
		{kind: "FlowSchema", traits: status, rules: specOnly}, {kind: "PriorityLevelConfiguration", traits: status, rules: specOnly},
	}},
	{"apiextensions.k8s.io/v1", []row{
		{kind: "CustomResourceDefinition", traits: status | needsVersion, short: "crd crds", category: "api-extensions", name: anyName,
			resets: "metadata", rules: definitionRules},
	}},
}

// prefixed puts a prefix before each name in a list.
func prefixed(prefix, names string) string {
	return prefix + strings.Join(strings.Fields(names), " "+prefix)
}

// Kinds returns the built-in kinds that have Go types.
var Kinds = sync.OnceValue(func() (kinds []*kind.Kind) {
	for _, group := range table {
		for _, r := range group.rows {
			kinds = append(kinds, r.build(schema.FromAPIVersionAndKind(group.groupVersion, r.kind)))
		}
	}
	return kinds
})

func (r row) build(gvk schema.GroupVersionKind) *kind.Kind {
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	f := &format{gvk: gvk, goType: Scheme().AllKnownTypes()[gvk]}
	f.models = sync.OnceValue(func() openapi.Models { return openapi.OfType(gvk, f.goType) })
	f.describedByType = r.traits&command != 0 || gvk.Kind == "Scale" || gvk.Group == kind.Definitions.Group
	k := &kind.Kind{
		GVK: gvk, ListKind: gvk.Kind + "List", Plural: plural.Resource, Singular: singular.Resource,
		ShortNames: strings.Fields(r.short), Categories: strings.Fields(r.category), Traits: r.traits, Scale: r.scale,
		Selectable: map[string]string{}, StatusResets: strings.Fields("spec " + r.resets),
		Deprecation: r.warning, Columns: columns.Builtin(gvk.Kind), Format: f, Rules: kind.Rules{Name: r.name},
	}
	if gvk == newEvent {
		k.StoredAs = schema.GroupResource{Resource: k.Plural}
	}
	if r.name == nil {
		k.Rules.Name = apivalidation.NameIsDNSSubdomain
	}
	for _, entry := range strings.Fields(r.selectable) {
		name, at, renamed := strings.Cut(entry, "=")
		if !renamed {
			at = name
		}
		k.Selectable[name] = at
	}
	if r.rules != nil {
		r.rules.install(&k.Rules, f)
	}
	for _, build := range r.extra {
		k.Extra = append(k.Extra, build())
	}
	return k
}
