package reconcile

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/ready"
	"github.com/kconverge/kconverge/internal/set"
)

// ParentOf returns the parent of the set that a live object is a member of. Use it to map events to
// the parent for members that can have no owner reference, such as cluster-scoped ones.
//
// It is false for an object outside any set, for a member of a set without a parent, and for an object
// that only has a copy of a member's annotations.
func ParentOf(member Object) (Ref, bool) {
	if intent.IsNil(member) {
		return Ref{}, false
	}
	kind := groupKindOf(member)
	key := inventory.Key{Group: kind.Group, Kind: kind.Kind, Namespace: member.GetNamespace(), Name: member.GetName()}
	marker, err := inventory.ReadMarker(member.GetAnnotations()[fields.MarkerKey], key)
	if err != nil || marker.Parent.Name == "" {
		return Ref{}, false
	}
	return refOf(marker.Parent), true
}

// ReadinessOf judges a live object by the rule of its kind, as a set would, and says why it is not
// ready. The state is [StateReady], [StateWaiting] or [StateFailed].
//
// It makes no request, and so knows no CRD. An unstructured custom resource without a status is ready.
//
// A terminating object is waiting. A workload's rollout respects partitions and OnDelete. A
// PersistentVolumeClaim is ready when it exists, because it may wait for its first consumer, and has failed when
// it is lost. A CRD has failed if its names are not accepted.
//
// A custom resource waits until its status is about the current spec, even if it reports a failure. It is then
// ready unless one of these objects:
//
//   - A condition with a good name, such as Ready or DNSReady, is not true, or all conditions are Unknown.
//   - A condition that names work or trouble is true. Stalled is a failure. So are Failed and InvalidSpec, unless
//     another condition shows work. Progressing is no work if its reason is good.
//   - A field whose name ends in phase, state, status or health, or such a field inside it, names work or trouble.
//   - Conditions one level down, such as parents[*].conditions, say so by the same rules.
//   - A boolean that stands for readiness is false, or a counter of ready, available or updated replicas is short.
//
// If the controller says that the whole is well, trouble in a part holds nothing back. A true Ready or Available
// outweighs conditions with longer names. They, or a phase such as Running, outweigh nested conditions and other
// state fields. Ready also outweighs booleans and counters.
//
// A condition about an earlier generation is ignored beside a current one, unless it is a Ready that is not true.
// So is one that became true before Ready did. A word that the rules do not know, such as Paused, says nothing.
func ReadinessOf(obj Object) (State, string) {
	if intent.IsNil(obj) {
		return StateFailed, "the object is nil"
	}
	live, err := jsonval.FromStored(intent.Content(obj))
	if err != nil {
		return StateFailed, err.Error()
	}
	kind := groupKindOf(obj)
	if kind.Kind == "" {
		// The empty group is the core group. A Go type that no scheme knows is a custom kind's.
		kind.Group = "custom.invalid"
	}
	if _, isMetadataOnly := obj.(*metav1.PartialObjectMetadata); isMetadataOnly && !ready.ByExistence(kind) {
		return StateWaiting, "it has metadata only, which does not show its status"
	}
	verdict := ready.OfKind(kind, live, ready.GoTypeDeclaresStatus(obj))
	return State(set.StateOf(verdict)), verdict.Message
}

// kindsOutsideClientGo are the built-in kinds that client-go's scheme lacks, by the names of their Go types.
var kindsOutsideClientGo = map[string]schema.GroupKind{
	"CustomResourceDefinition": kinds.CRD,
	"APIService":               {Group: "apiregistration.k8s.io", Kind: "APIService"},
}

// groupKindOf is empty if it cannot be told. Typed clients clear apiVersion and kind, and there is no
// Applier here whose scheme could say.
func groupKindOf(obj Object) schema.GroupKind {
	if stated := obj.GetObjectKind().GroupVersionKind(); stated.Kind != "" {
		return stated.GroupKind()
	}
	if kind, err := intent.KindOf(obj, scheme.Scheme); err == nil {
		return kind.GroupKind()
	}
	return kindsOutsideClientGo[reflect.Indirect(reflect.ValueOf(obj)).Type().Name()]
}
