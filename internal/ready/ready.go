// Package ready says when a member of a set is ready, and in which order the members go. It does no
// I/O.
//
// Each kind has a rule ([OfKind]), which a member's directives can replace ([Parse], [Rules.Judge]).
// The rules are our own because kstatus calls a running Job and a failed Pod ready.
package ready

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// State is how far an object has come.
type State int

// The zero State is none of these, so a verdict that was never given is not taken for ready. A graver
// State is greater.
const (
	// Ready means that the members which depend on the object can be applied.
	Ready State = iota + 1
	// Waiting means that the object may become ready by itself.
	Waiting
	// Failed means that the object will not become ready until something is changed.
	Failed
)

// Verdict is a State and its cause.
type Verdict struct {
	State State
	// Message is empty for a ready object. It ends up in the parent's status, where each new text
	// causes a write and another reconcile. So it holds no counts or times, and it quotes a
	// condition's reason but never its message. It never quotes a Secret.
	Message string
}

var (
	isReady       = Verdict{State: Ready}
	isTerminating = waiting("it is terminating")
)

func waiting(message string) Verdict { return Verdict{State: Waiting, Message: message} }
func failed(message string) Verdict  { return Verdict{State: Failed, Message: message} }

// OfKind judges a live object by the rule of its kind.
//
// declaresStatus matters only for a custom resource that has no status yet. If its kind declares
// one ([SchemaDeclaresStatus], [GoTypeDeclaresStatus]), a controller is expected to write it, and
// the object waits for that.
func OfKind(kind schema.GroupKind, live map[string]any, declaresStatus bool) Verdict {
	switch {
	case terminating(live):
		return isTerminating
	case statusIsStale(kind, live):
		return waitingForController(kind)
	case kindRules[kind] != nil:
		return kindRules[kind](live)
	case IsBuiltIn(kind):
		return isReady
	default:
		return customResource(live, declaresStatus)
	}
}

// ByExistence reports whether an object of the kind is ready as soon as it exists, unless it is
// terminating. [OfKind] then reads only its metadata.
func ByExistence(kind schema.GroupKind) bool { return IsBuiltIn(kind) && kindRules[kind] == nil }

// MayRunPods reports whether a kind is a workload or a custom kind.
func MayRunPods(kind schema.GroupKind) bool {
	return kind == kinds.CronJob || (kinds.MayBeWorkload(kind) && !ByExistence(kind))
}

var pod = schema.GroupKind{Kind: "Pod"}

// kindRules holds the built-in kinds that must do more than exist.
var kindRules = map[schema.GroupKind]func(live map[string]any) Verdict{
	{Group: "apps", Kind: "Deployment"}:  deploymentRule,
	{Group: "apps", Kind: "StatefulSet"}: statefulSetRule,
	{Group: "apps", Kind: "DaemonSet"}:   daemonSetRule,
	{Group: "apps", Kind: "ReplicaSet"}:  replicaSetRule,
	{Kind: "ReplicationController"}:      replicaSetRule,
	kinds.Job:                            jobRule,
	{Kind: "PersistentVolumeClaim"}:      persistentVolumeClaimRule,
	pod:                                  podRule,
	kinds.CRD:                            crdRule,
	kinds.APIService:                     apiServiceRule,
}

// builtInGroups are the groups that kube-apiserver serves itself. The suffix k8s.io does not tell,
// because the Gateway API and volume snapshots are custom resources.
var builtInGroups = sets.New(
	"", "apps", "autoscaling", "batch", "extensions", "policy",
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io",
	"authorization.k8s.io", "certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io",
	"flowcontrol.apiserver.k8s.io", "internal.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io", "storagemigration.k8s.io",
)

// IsBuiltIn reports whether kube-apiserver serves the kind itself.
func IsBuiltIn(kind schema.GroupKind) bool { return builtInGroups.Has(kind.Group) }

func terminating(live map[string]any) bool {
	return jsonval.Get(live, "metadata", "deletionTimestamp") != nil
}

// statusIsStale reports whether the status describes an earlier spec. Only workloads and custom
// resources are tested: the observedGeneration of a PodDisruptionBudget may never advance.
func statusIsStale(kind schema.GroupKind, live map[string]any) bool {
	status := jsonval.Map(live, "status")
	switch {
	case hasRollout(kind):
		// These controllers always report the generation, so none means that they have not looked yet.
		return HasNoStatus(live) || integer(status, "observedGeneration") < generation(live)
	case kind == pod:
		// The kubelet stops reporting on a pod that has ended.
		hasEnded := status["phase"] == "Succeeded" || status["phase"] == "Failed"
		return !hasEnded && observesEarlierGeneration(status, live)
	case IsBuiltIn(kind):
		return false
	default:
		return observesEarlierGeneration(status, live)
	}
}

func hasRollout(kind schema.GroupKind) bool {
	hasController := kind.Group == "apps" || kind.Kind == "ReplicationController"
	return hasController && kindRules[kind] != nil
}

func waitingForController(kind schema.GroupKind) Verdict {
	const message = "its controller has not observed the latest generation"
	if IsBuiltIn(kind) {
		return waiting(message)
	}
	return waiting(message + " (status.observedGeneration); " + directiveHint)
}
