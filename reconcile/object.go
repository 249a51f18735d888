package reconcile

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/terminal"
)

// Object is a Kubernetes object, typed or unstructured.
type Object interface {
	metav1.Object
	runtime.Object
}

// FromApplyConfiguration returns the manifest that one of client-go's apply configurations, such as
// appsv1ac.Deployment("web", "shop"), describes. Unlike a Go struct of the API, an apply configuration
// tells a field that is unset from one that is zero.
func FromApplyConfiguration(ac runtime.ApplyConfiguration) (Object, error) {
	if intent.IsNil(ac) {
		return nil, terminal.Mark(errors.New("the apply configuration is nil; pass one that a constructor such as corev1ac.ConfigMap made"))
	}
	obj := &unstructured.Unstructured{}
	text, err := json.Marshal(ac)
	if err == nil {
		err = json.Unmarshal(text, &obj.Object)
	}
	if err != nil {
		return nil, terminal.Mark(fmt.Errorf("the %T has no JSON form: %w", ac, err))
	}
	if obj.GetKind() == "" || obj.GetAPIVersion() == "" {
		return nil, terminal.Errorf("the %T has no kind or no apiVersion; make it with its constructor, such as corev1ac.ConfigMap", ac)
	}
	return obj, nil
}
