package server

import (
	"encoding/json"
	"fmt"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/fake/internal/builtin"
	"github.com/kconverge/kconverge/fake/internal/kind"
)

// scaleOf returns the Scale that stands for obj.
func (c *call) scaleOf(obj kind.Object) (*autoscalingv1.Scale, error) {
	content, err := kind.Content(obj)
	if err != nil {
		return nil, err
	}
	wanted, ok := kind.Lookup(content, c.kind.Scale.Spec).(int64)
	if !ok && c.Verb == "get" {
		return nil, apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", "."+c.kind.Scale.Spec))
	}
	current, _ := kind.Lookup(content, c.kind.Scale.Status).(int64)
	scale := builtin.Scale().Format.New().(*autoscalingv1.Scale)
	scale.ObjectMeta = metav1.ObjectMeta{
		Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(),
		ResourceVersion: obj.GetResourceVersion(), CreationTimestamp: obj.GetCreationTimestamp(),
	}
	scale.Spec.Replicas, scale.Status.Replicas = int32(wanted), int32(current)
	scale.Status.Selector, err = c.selectorText(kind.Lookup(content, c.kind.Scale.Selector))
	return scale, err
}

// selectorText reads a selector that is text, a map of labels or a LabelSelector.
func (c *call) selectorText(value any) (string, error) {
	content, ok := value.(map[string]any)
	if !ok {
		text, _ := value.(string)
		return text, nil
	}
	if c.kind.GVK.Group == "" {
		set, _, err := unstructured.NestedStringMap(content)
		return labels.Set(set).String(), err
	}
	var selector metav1.LabelSelector
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(content, &selector)
	return metav1.FormatLabelSelector(&selector), err
}

// throughScale turns an edit of a Scale into an edit of the object that it stands for.
func (c *call) throughScale(change edit) edit {
	return func(live kind.Object) (kind.Object, error) {
		handler, err := c.kind.ScaleHandler(live)
		if err != nil {
			return nil, err
		}
		before, err := c.scaleOf(live)
		if err != nil {
			return nil, err
		}
		if before.ManagedFields, err = handler.ToSubresource(); err != nil {
			return nil, err
		}
		after, err := change(before)
		if err != nil {
			return nil, err
		}
		entries, err := handler.ToParent(after.GetManagedFields())
		if err != nil {
			return nil, err
		}
		live.SetManagedFields(entries)
		return c.scaled(live, after.(*autoscalingv1.Scale))
	}
}

// scaled returns live with the replicas of a Scale.
func (c *call) scaled(live kind.Object, scale *autoscalingv1.Scale) (kind.Object, error) {
	replicas := int64(scale.Spec.Replicas)
	faults := apivalidation.ValidateNonnegativeField(replicas, field.NewPath("spec", "replicas"))
	if len(faults) > 0 && !c.kind.Is(kind.Custom) {
		return nil, apierrors.NewInvalid(c.view().GVK.GroupKind(), c.Name, faults)
	}
	if scale.ResourceVersion != "" {
		live.SetResourceVersion(scale.ResourceVersion)
	}
	content, err := kind.Content(live)
	if err != nil {
		return nil, err
	}
	if err := unstructured.SetNestedField(content, replicas, strings.Split(c.kind.Scale.Spec, ".")...); err != nil {
		return nil, err
	}
	data, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	obj, _, err := c.kind.Format.Decode(data)
	return obj, err
}
