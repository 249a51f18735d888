// Package shop has the objects that every contender converges, and the custom resource of the operators.
package shop

import (
	_ "embed"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// FieldManager is that of every contender.
	FieldManager = "shop-operator"
	// ManagedByLabel is on every member, with the value FieldManager.
	ManagedByLabel = "app.kubernetes.io/managed-by"
)

// CRD defines Shop.
//
//go:embed crd.yaml
var CRD []byte

// Shop is the parent.
type Shop struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// Spec says which members a Shop wants.
type Spec struct {
	// Revision changes one value of the settings.
	Revision int32 `json:"revision,omitempty"`
	// Confidential keeps the settings in a Secret, in place of a ConfigMap.
	Confidential bool `json:"confidential,omitempty"`
	// Public adds a Service.
	Public bool `json:"public,omitempty"`
}

// Status has the condition Ready, which is true once the Deployment has rolled out.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// List is a list of Shops.
type List struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Shop `json:"items"`
}

// DeepCopy does what a generated one would.
func (s *Shop) DeepCopy() *Shop {
	out := *s
	s.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(s.Status.Conditions)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (s *Shop) DeepCopyObject() runtime.Object { return s.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *List) DeepCopyObject() runtime.Object {
	out := &List{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopy())
	}
	return out
}

// Scheme has the built-in kinds and Shop.
func Scheme() *runtime.Scheme {
	s, version := runtime.NewScheme(), schema.GroupVersion{Group: "shops.example", Version: "v1"}
	utilruntime.Must(scheme.AddToScheme(s))
	s.AddKnownTypes(version, &Shop{})
	s.AddKnownTypeWithName(version.WithKind("ShopList"), &List{})
	metav1.AddToGroupVersion(s, version)
	return s
}

// Members builds the objects that the Shop wants. Each has the Shop's name.
func (s *Shop) Members() []client.Object {
	app := App{Namespace: s.Namespace, Name: s.Name}
	settings, deployment := App{s.Namespace, s.Name, s.Spec.Revision}.configMap(), app.deployment()
	members := []client.Object{settings, deployment}
	if s.Spec.Confidential {
		secret := &corev1.Secret{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: app.meta(), Data: map[string][]byte{}}
		for key, value := range settings.Data {
			secret.Data[key] = []byte(value)
		}
		members[0] = secret
		deployment.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: s.Name}}
	}
	if s.Spec.Public {
		members = append(members, app.service())
	}
	return members
}

// MemberKinds has every kind that a member can have.
var MemberKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Secret"},
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Version: "v1", Kind: "Service"},
}
