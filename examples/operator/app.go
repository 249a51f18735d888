package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
)

// App is a web application. config/crd.yaml has its schema.
type App struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   AppSpec   `json:"spec"`
	Status AppStatus `json:"status,omitempty"`
}

// AppSpec is what the user asks for.
type AppSpec struct {
	Image string `json:"image"`
	Port  int32  `json:"port"`
	// Replicas is, with Autoscaling, only the number to start from.
	Replicas int32 `json:"replicas"`
	// Migrate is a command that a Job runs in the image, again whenever either changes.
	Migrate     []string     `json:"migrate"`
	Autoscaling *Autoscaling `json:"autoscaling,omitempty"`
}

// Autoscaling hands the number of replicas to a HorizontalPodAutoscaler.
type Autoscaling struct {
	MinReplicas int32 `json:"minReplicas"`
	MaxReplicas int32 `json:"maxReplicas"`
	// CooldownSeconds is how long to wait before scaling down. It is a pointer because 0, at once,
	// differs from unset, the cluster's default.
	CooldownSeconds *int32 `json:"cooldownSeconds,omitempty"`
}

// AppStatus is what the operator found.
type AppStatus struct {
	// ReadyReplicas has no omitempty, so that a 0 also overwrites a number that another field manager wrote.
	ReadyReplicas int32              `json:"readyReplicas"`
	Conditions    []metav1.Condition `json:"conditions,omitempty"`
}

// AppList is a list of Apps.
type AppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []App `json:"items"`
}

var scheme = newScheme()

func newScheme() *runtime.Scheme {
	s, version := runtime.NewScheme(), schema.GroupVersion{Group: "demo.example.com", Version: "v1alpha1"}
	utilruntime.Must(clientgoscheme.AddToScheme(s))
	s.AddKnownTypes(version, &App{}, &AppList{})
	metav1.AddToGroupVersion(s, version)
	return s
}
