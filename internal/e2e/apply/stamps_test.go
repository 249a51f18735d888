package apply

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestItSettlesBehindAWebhookThatStampsAndRewrites(t *testing.T) {
	for _, stamp := range []string{"metadata.annotations.stamp", "metadata.labels.stamp", "spec.template.metadata.annotations.stamp"} {
		t.Run(stamp, func(t *testing.T) {
			c := e2e.OnRealWithWebhooks(t)
			mutates(t, c, "CREATE, UPDATE", "deployments", func(obj *unstructured.Unstructured) error {
				image := strings.TrimPrefix(firstImage.Get(obj.Object)[0].(string), "mirror/")
				assert.NoError(t, firstImage.Set(obj.Object, "mirror/"+image))
				return e2e.PathOf(stamp).Set(obj.Object, e2e.FreshName())
			})
			for _, s := range e2e.Strategies {
				started := func() *e2e.Applier { return c.Applier(s.Options(reconcile.Options{})) }
				one, other, web := started(), started(), c.Manifest("Deployment", `{}`)
				settles := func(desired *unstructured.Unstructured) {
					t.Helper()
					before := c.Get(desired)
					for _, a := range []*e2e.Applier{other, one, other, one, started()} {
						a.Must(reconcile.Unchanged, s.Mark(desired))
					}
					require.Equal(t, before, c.Get(desired), s)
					one.Requests()
					one.Must(reconcile.Unchanged, s.Mark(desired))
					assert.Equal(t, []string{"GET"}, one.Requests(), s)
				}
				one.Must(reconcile.Created, s.Mark(web))
				settles(web)

				web = c.Edit(web, `container: {image: "web:2"}`)
				one.Must(reconcile.Updated, s.Mark(web))
				// It knows that its manifest has changed, so it writes once without asking a dry run.
				other.Must(reconcile.Updated, s.Mark(web))
				settles(web)

				c.Patch(web, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)
				started().Must(reconcile.Updated, s.Mark(web))
				c.Wants(web, `spec: {template: {spec: {containers: [{image: "mirror/web:2"}]}}}`)
				settles(web)
			}
		})
	}
}
