package fake_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
)

func TestWhatIsNotModelledSaysSo(t *testing.T) {
	crd := widgetCRD(t, `{type: object, properties: {size: {type: string, x-kubernetes-validations: [{rule: "isQuantity(self)"}]}}}`)
	spec := crd.Object["spec"].(map[string]any)
	spec["conversion"] = map[string]any{"strategy": "Webhook"}
	second := runtime.DeepCopyJSONValue(spec["versions"].([]any)[0]).(map[string]any)
	second["name"], second["storage"] = "v2", false
	spec["versions"] = append(spec["versions"].([]any), second)
	widget := &unstructured.Unstructured{}
	widget.SetGroupVersionKind(widgets.GroupVersion().WithKind("Widget"))
	widget.SetName("a")

	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{crd, widget}})
	c := kubernetes.NewForConfigOrDie(cluster.Config()).Discovery().RESTClient()
	const core, custom = "/api/v1/namespaces/default/", "/apis/test.example/v1/namespaces/default/widgets/a"
	for what, request := range map[string]*rest.Request{
		"pods/log":                c.Get().AbsPath(core, "pods/a/log"),
		"serviceaccounts/token":   c.Post().AbsPath(core, "serviceaccounts/a/token"),
		"subjectaccessreviews":    c.Post().AbsPath("/apis/authorization.k8s.io/v1/subjectaccessreviews"),
		"as=Table":                c.Get().AbsPath(core, "pods").SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1"),
		"/openapi/v2":             c.Get().AbsPath("/openapi/v2"),
		"OpenAPI for the kinds":   c.Get().AbsPath("/openapi/v3/apis/apps/v1"),
		"conversion webhook":      c.Get().AbsPath(strings.Replace(custom, "v1", "v2", 1)),
		"isQuantity":              c.Patch(types.MergePatchType).AbsPath(custom).Body([]byte(`{"spec":{"size":"1Gi"}}`)),
		"strategic merge patches": c.Patch(types.StrategicMergePatchType).AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd.GetName()).Body([]byte(`{}`)),
	} {
		var status *apierrors.StatusError
		require.ErrorAs(t, request.Do(t.Context()).Error(), &status, what)
		assert.EqualValues(t, http.StatusNotImplemented, status.ErrStatus.Code, what)
		assert.ErrorContains(t, status, "does not model")
		assert.ErrorContains(t, status, what)
	}
}
