package webhook

import (
	"testing"

	"github.com/stretchr/testify/assert"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
)

func TestMatchConditionsHaveTheServersLibrariesAndNoAuthorizer(t *testing.T) {
	meets := func(expression string) (bool, error) {
		var hook Hook
		hook.MatchConditions = []admissionregistrationv1.MatchCondition{{Name: "a", Expression: expression}}
		return hook.MeetsConditions(admissionv1.AdmissionRequest{Name: "1Gi"})
	}
	for expression, want := range map[string]bool{"isQuantity(request.name)": true, "isURL(request.name)": false} {
		got, err := meets(expression)
		assert.NoError(t, err, expression)
		assert.Equal(t, want, got, expression)
	}
	_, err := meets("authorizer.path('/healthz').check('get').allowed()")
	assert.ErrorContains(t, err, "does not model the variable authorizer")
}
