package kind

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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
