package kinds

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ServerMetadata are the fields of metadata that only the server sets.
var ServerMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "selfLink", "managedFields",
}

// LastApplied is kubectl's copy of a manifest. On a Secret it holds the values.
const LastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// These are the annotations that a set writes on a member apart from its manifest, so no strategy removes them.
const (
	// BorrowedKey is on an object that existed before it became a member, with no evidence that it is ours.
	BorrowedKey = "kconverge/borrowed"
	// OfferKey is on a former member that any other set may take. Its value is the id of its set.
	OfferKey = "kconverge/offered"
	// ReleasedByKey names our field manager on a released member that would show no other trace of it.
	ReleasedByKey = "kconverge/released-by"
)

// These are the annotations of WithRestartOn. They mean something only together, so no manager's claim to one counts.
const (
	// RestartOnKey is on a workload, and has a digest of each of its sources.
	RestartOnKey = "kconverge/restart-on"
	// RestartStampKey is on its pod template, and changes when a digest does.
	RestartStampKey = "kconverge/restart-stamp"
)

// counters are annotations that the cluster increments. A manifest has one only if it was exported, and
// applying it would undo each increment in a write loop. In a diff they are noise.
var counters = map[schema.GroupKind]string{
	deployment:                         "deployment.kubernetes.io/revision",
	{Group: "apps", Kind: "DaemonSet"}: "deprecated.daemonset.template.generation",
}

// Counter returns the annotation that the cluster increments on the kind, or "".
func Counter(gk schema.GroupKind) string { return counters[gk] }
