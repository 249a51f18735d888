package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// holdsData says what deleting an object of the kind would take with it. No such object is ever
// recreated, and a set deletes one only if it is told to.
var holdsData = map[schema.GroupKind]string{
	PersistentVolumeClaim: "its data",
	persistentVolume:      "its data",
	Namespace:             "everything in it",
	node:                  "its pods",
	CRD:                   "every object of its kind",

	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"}:        "its data",
	{Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshotContent"}: "its data",
}

// LostOnDelete names what deleting any object of the kind would take with it, or is "".
func LostOnDelete(kind schema.GroupKind) string { return holdsData[kind] }

// MayHoldData reports whether deleting some object of the kind would lose data.
func MayHoldData(kind schema.GroupKind) bool { return LostOnDelete(kind) != "" || MayOwnData(kind) }

// MayOwnData reports whether OwnsData can be true for an object of the kind.
func MayOwnData(kind schema.GroupKind) bool { return kind == statefulSet }

// OwnsData reports whether an object is a StatefulSet that owns its PersistentVolumeClaims, so that
// the garbage collector deletes them with it.
// See StatefulSetPersistentVolumeClaimRetentionPolicy in https://github.com/kubernetes/api/blob/v0.34.3/apps/v1/types.go
func OwnsData(kind schema.GroupKind, obj map[string]any) bool {
	return MayOwnData(kind) && jsonval.String(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

// IsImmortalNamespace reports whether the server refuses to delete a Namespace, in words that look like
// a missing right.
// See Lifecycle.Admit in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/admission/plugin/namespace/lifecycle/admission.go
func IsImmortalNamespace(name string) bool {
	return name == metav1.NamespaceDefault || name == metav1.NamespaceSystem || name == metav1.NamespacePublic
}
