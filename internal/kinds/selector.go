package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// StrandsPods reports whether a workload would not adopt the pods of its predecessor, because its
// selector does not match them.
func StrandsPods(workload, predecessor map[string]any) bool {
	var stated metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(jsonval.Map(workload, "spec", "selector"), &stated) != nil {
		// A custom kind's selector may have any form.
		return false
	}
	podLabels, hasPods, _ := unstructured.NestedStringMap(predecessor, "spec", "template", "metadata", "labels")
	selector, err := metav1.LabelSelectorAsSelector(&stated)
	return err == nil && hasPods && !selector.Matches(labels.Set(podLabels))
}
