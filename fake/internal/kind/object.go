package kind

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Copy returns a deep copy.
func Copy(obj Object) Object { return obj.DeepCopyObject().(Object) }

// Content gives an object as JSON values. For an unstructured object they are its own.
func Content(obj runtime.Object) (map[string]any, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
}

// Lookup returns the value at a dotted path, or nil.
func Lookup(content map[string]any, path string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(path, ".")...)
	return value
}

// CopyField sets a top-level field, such as "status", of one object to a copy of another's.
func CopyField(name string, to, from Object) {
	from = Copy(from)
	if u, ok := to.(*unstructured.Unstructured); ok {
		delete(u.Object, name)
		if value, ok := from.(*unstructured.Unstructured).Object[name]; ok {
			u.Object[name] = value
		}
		return
	}
	name = strings.ToUpper(name[:1]) + name[1:]
	if target := reflect.ValueOf(to).Elem().FieldByName(name); target.IsValid() {
		target.Set(reflect.ValueOf(from).Elem().FieldByName(name))
	}
}

// NotModelled is the answer to a request that a real server takes and the fake does not.
func NotModelled(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure,
		Code:   http.StatusNotImplemented,
		Reason: "NotModelled",
		Message: "the fake cluster does not model " + fmt.Sprintf(format, args...) +
			"; test this against a real API server",
	}}
}

// Status is how a server reports err.
func Status(err error) metav1.Status {
	status := metav1.Status{Code: http.StatusInternalServerError, Message: err.Error()}
	if known := apierrors.APIStatus(nil); errors.As(err, &known) {
		status = known.Status()
	}
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	status.Status = metav1.StatusFailure
	if status.Code == 0 {
		status.Code = http.StatusInternalServerError
	}
	return status
}
