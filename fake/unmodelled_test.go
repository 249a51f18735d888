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
	crd := widgetCRD(t, `{type: object, properties: {size: {type: string}}}`)
	spec := crd.Object["spec"].(map[string]any)
	spec["conversion"] = parse(t, `{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}}`).Object
	second := runtime.DeepCopyJSONValue(spec["versions"].([]any)[0]).(map[string]any)
	second["name"], second["storage"] = "v2", false
	spec["versions"] = append(spec["versions"].([]any), second)
	widget := &unstructured.Unstructured{}
	widget.SetGroupVersionKind(widgets.GroupVersion().WithKind("Widget"))
	widget.SetName("a")

	cluster := fake.New(t, fake.Options{Objects: []runtime.Object{crd, widget, parse(t, `{
		apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.a.example},
		spec: {group: a.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}`)}})
	c := kubernetes.NewForConfigOrDie(cluster.Config()).Discovery().RESTClient()
	const core, custom = "/api/v1/namespaces/default/", "/apis/test.example/v1/namespaces/default/widgets/a"
	for what, request := range map[string]*rest.Request{
		"pods/log":                c.Get().AbsPath(core, "pods/a/log"),
		"pods/resize":             c.Put().AbsPath(core, "pods/a/resize"),
		"deviceclasses":           c.Get().AbsPath("/apis/resource.k8s.io/v1/deviceclasses"),
		"application/yaml":        c.Get().AbsPath(core, "pods").SetHeader("Accept", runtime.ContentTypeYAML),
		"/openapi/v2":             c.Get().AbsPath("/openapi/v2"),
		"deprecated path":         c.Get().AbsPath("/api/v1/watch/pods"),
		"/metrics":                c.Get().AbsPath("/metrics"),
		"conversion webhook":      c.Get().AbsPath(strings.Replace(custom, "v1", "v2", 1)),
		"strategic merge patches": c.Patch(types.StrategicMergePatchType).AbsPath("/apis/apiregistration.k8s.io/v1/apiservices/v1.a.example").Body([]byte(`{}`)),
	} {
		var status *apierrors.StatusError
		require.ErrorAs(t, request.Do(t.Context()).Error(), &status, what)
		assert.EqualValues(t, http.StatusNotImplemented, status.ErrStatus.Code, what)
		assert.ErrorContains(t, status, "does not model")
		assert.ErrorContains(t, status, what)
	}
}
