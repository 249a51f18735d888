package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
)

func TestDiscoveryOfBuiltInKinds(t *testing.T) {
	theirs, ours := resources(t, testenv.Real(t)), resources(t, fake.New(t, fake.Options{}).Config())
	for name, r := range ours {
		want, ok := theirs[name]
		require.True(t, ok, "a real server has no %s", name)
		if len(r.Verbs) > 0 {
			assert.Equal(t, want, r, name)
		}
	}
	for name, r := range theirs {
		_, ok := ours[name]
		custom := strings.Contains(name, ".example/")
		assert.True(t, ok || custom || strings.Contains(r.Name, "/"), "the fake has no %s", name)
	}
}

func TestAggregatedDiscoveryOfBuiltInKinds(t *testing.T) {
	aggregated := func(cfg *rest.Config) map[string]any {
		found := map[string]any{}
		for _, path := range []string{"/api", "/apis"} {
			body := newSide(t, cfg, "").send(step{Do: "get " + path, Accept: discovery.AcceptV2}).Body
			require.Equal(t, "APIGroupDiscoveryList", at(body, "kind"))
			for _, group := range at(body, "items").([]any) {
				for rank, version := range at(group, "versions").([]any) {
					for _, r := range at(version, "resources").([]any) {
						name := fmt.Sprint(at(group, "metadata.name"), " ", rank, " ", at(version, "version"), " ", at(r, "resource"))
						subresources, _ := at(r, "subresources").([]any)
						for _, sub := range subresources {
							found[fmt.Sprint(name, "/", at(sub, "subresource"))] = sub
						}
						delete(r.(object), "subresources")
						found[name] = r
					}
				}
			}
		}
		return found
	}
	theirs := aggregated(testenv.Real(t))
	for name, r := range aggregated(fake.New(t, fake.Options{Envtest: true}).Config()) {
		// A kind that is not modelled has no verbs.
		if verbs := at(r, "verbs").([]any); len(verbs) > 0 {
			assert.Equal(t, theirs[name], r, name)
		}
	}
}

func resources(t *testing.T, cfg *rest.Config) map[string]metav1.APIResource {
	client := discovery.NewDiscoveryClientForConfigOrDie(cfg)
	client.UseLegacyDiscovery = true
	_, lists, err := client.ServerGroupsAndResources()
	require.NoError(t, err)
	found := map[string]metav1.APIResource{}
	for _, list := range lists {
		for _, r := range list.APIResources {
			r.StorageVersionHash = ""
			slices.Sort(r.Verbs)
			found[list.GroupVersion+" "+r.Name] = r
		}
	}
	return found
}

func TestDiscoveryAndOpenAPIOfACustomKind(t *testing.T) {
	name := "story-" + rand.String(8)
	describe := func(cfg *rest.Config) (model any, served []metav1.APIResource) {
		s := newSide(t, cfg, name)
		require.Equal(t, 201, s.send(step{Do: "create customresourcedefinitions/widgets.$ns.example"}).Code)
		for deadline := time.Now().Add(patience); model == nil; time.Sleep(50 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "the schema was not published")
			paths, _ := at(s.send(step{Do: "get /openapi/v3"}).Body, "paths").(object)
			if url, ok := at(paths["apis/"+name+".example/v1"], "serverRelativeURL").(string); ok {
				models, _ := at(s.send(step{Do: "get " + strings.Replace(url, "?", " ", 1)}).Body, "components.schemas").(object)
				model = models["example."+name+".v1.Widget"]
			}
		}
		all := resources(t, cfg)
		for _, resource := range []string{"widgets", "widgets/status", "widgets/scale"} {
			require.Contains(t, all, name+".example/v1 "+resource)
			served = append(served, all[name+".example/v1 "+resource])
		}
		return withoutProse(model), served
	}
	wantModel, wantServed := describe(testenv.Real(t))
	model, served := describe(fake.New(t, fake.Options{}).Config())
	assert.Equal(t, wantServed, served)
	assert.Empty(t, difference(symbols{}.text(step{}, reply{Body: wantModel}), symbols{}.text(step{}, reply{Body: model})))
}

func withoutProse(value any) any {
	if fields, ok := value.(object); ok {
		delete(fields, "description")
		for _, inner := range fields {
			withoutProse(inner)
		}
	}
	return value
}
