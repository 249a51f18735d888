package reconcile_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kconverge/kconverge/reconcile"
)

func TestItSettlesBehindAWebhookThatStampsAndRewrites(t *testing.T) {
	for _, stamp := range []string{"metadata.annotations.stamp", "metadata.labels.stamp", "spec.template.metadata.annotations.stamp"} {
		t.Run(stamp, func(t *testing.T) {
			c := onRealWithWebhooks(t)
			c.mutates(t, "CREATE, UPDATE", "deployments", func(obj *unstructured.Unstructured) error {
				image := strings.TrimPrefix(firstImage.Get(obj.Object)[0].(string), "mirror/")
				assert.NoError(t, firstImage.Set(obj.Object, "mirror/"+image))
				return pathOf(stamp).Set(obj.Object, freshName())
			})
			for _, s := range strategies {
				started := func() *applier { return c.applier(s.options(reconcile.Options{})) }
				one, other, web := started(), started(), c.manifest("Deployment", `{}`)
				settles := func(desired *unstructured.Unstructured) {
					t.Helper()
					before := c.get(desired)
					for _, a := range []*applier{other, one, other, one, started()} {
						a.must(reconcile.Unchanged, s.mark(desired))
					}
					require.Equal(t, before, c.get(desired), s)
					one.requests()
					one.must(reconcile.Unchanged, s.mark(desired))
					assert.Equal(t, []string{"GET"}, one.requests(), s)
				}
				one.must(reconcile.Created, s.mark(web))
				settles(web)

				web = c.edit(web, `container: {image: "web:2"}`)
				one.must(reconcile.Updated, s.mark(web))
				// It knows that its manifest has changed, so it writes once without asking a dry run.
				other.must(reconcile.Updated, s.mark(web))
				settles(web)

				c.patch(web, "on-call", `[{op: replace, path: /spec/template/spec/containers/0/image, value: hot}]`)
				started().must(reconcile.Updated, s.mark(web))
				c.wants(web, `spec: {template: {spec: {containers: [{image: "mirror/web:2"}]}}}`)
				settles(web)
			}
		})
	}
}
