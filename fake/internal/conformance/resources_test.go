package conformance

import (
	"os"
	"path"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/fake"
)

// resourceIndex finds a resource by its name, by VERSION:name and by GROUP:name.
type resourceIndex map[string]metav1.APIResource

// discover adds the resources that a server has and the index lacks.
func (index resourceIndex) discover(cfg *rest.Config) error {
	client := discovery.NewDiscoveryClientForConfigOrDie(cfg)
	// This lists the preferred version of a group first.
	client.UseLegacyDiscovery = true
	_, lists, err := client.ServerGroupsAndResources()
	for _, list := range lists {
		for _, r := range list.APIResources {
			r.Version = list.GroupVersion
			for _, name := range []string{r.Name, path.Base(r.Version) + ":" + r.Name, path.Dir(r.Version) + ":" + r.Name} {
				if _, known := index[name]; !known {
					index[name] = r
				}
			}
		}
	}
	return err
}

// builtinResources are those of a new fake. Nobody may change them.
var builtinResources = sync.OnceValue(func() resourceIndex {
	cluster, err := fake.Start(fake.Options{})
	utilruntime.Must(err)
	defer cluster.Close()
	index := resourceIndex{}
	utilruntime.Must(index.discover(cluster.Config()))
	return index
})

// bases holds, by resource, the object that a step's body is laid over. Nobody may change them.
var bases = sync.OnceValue(func() (byResource object) {
	data, err := os.ReadFile("testdata/objects.yaml")
	utilruntime.Must(err)
	utilruntime.Must(yaml.Unmarshal(data, &byResource))
	return byResource
})
