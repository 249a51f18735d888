package ctrlruntime_test

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// ScaledObject has its CRD in testdata.
type ScaledObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Target      string `json:"target"`
		MaxReplicas int32  `json:"maxReplicas"`
	} `json:"spec"`
	Status struct {
		HPAName    string             `json:"hpaName,omitempty"`
		Conditions []metav1.Condition `json:"conditions,omitempty"`
	} `json:"status"`
}

type ScaledObjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ScaledObject `json:"items"`
}

func (s *ScaledObject) DeepCopyObject() runtime.Object     { return copyOf(s) }
func (l *ScaledObjectList) DeepCopyObject() runtime.Object { return copyOf(l) }

func copyOf[T any](obj *T) *T {
	out := new(T)
	utilruntime.Must(json.Unmarshal(must(json.Marshal(obj)), out))
	return out
}

// newScheme has every kind that this package's tests use.
func newScheme() *runtime.Scheme {
	scheme, version := siteScheme(), schema.GroupVersion{Group: "scaling.example", Version: "v1"}
	scheme.AddKnownTypes(version, &ScaledObject{}, &ScaledObjectList{})
	metav1.AddToGroupVersion(scheme, version)
	return scheme
}
