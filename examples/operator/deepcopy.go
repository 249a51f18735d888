package main

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// DeepCopy returns a copy that shares no memory with a.
func (a *App) DeepCopy() *App {
	out := *a
	out.ObjectMeta = *a.ObjectMeta.DeepCopy()
	out.Spec.Migrate = slices.Clone(a.Spec.Migrate)
	out.Status.Conditions = slices.Clone(a.Status.Conditions)
	if scaling := a.Spec.Autoscaling; scaling != nil {
		out.Spec.Autoscaling = ptr.To(*scaling)
		if scaling.CooldownSeconds != nil {
			out.Spec.Autoscaling.CooldownSeconds = ptr.To(*scaling.CooldownSeconds)
		}
	}
	return &out
}

// DeepCopyObject implements runtime.Object.
func (a *App) DeepCopyObject() runtime.Object { return a.DeepCopy() }

// DeepCopyObject implements runtime.Object.
func (l *AppList) DeepCopyObject() runtime.Object {
	out := &AppList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: slices.Clone(l.Items)}
	for i := range out.Items {
		out.Items[i] = *l.Items[i].DeepCopy()
	}
	return out
}
