package merge_test

import (
	"errors"
	"fmt"

	"github.com/kconverge/kconverge/merge"
)

func ExampleParsePath() {
	path, _ := merge.ParsePath(`self.spec['containers'][name='web'].image`)
	fmt.Println(path)

	_, err := merge.ParsePath("spec..replicas")
	fmt.Println(err)
	// Output:
	// spec.containers[name="web"].image
	// path `spec..replicas`, position 6: expected a field name; write any other key as ["a.b/c"], and every item as [*]
}

func ExampleParsePaths() {
	paths, _ := merge.ParsePaths(`spec.type, spec.ports[port=53,protocol="UDP"].nodePort`)
	fmt.Println(paths)
	// Output: [spec.type spec.ports[port=53,protocol="UDP"].nodePort]
}

func ExamplePath_Get() {
	service := map[string]any{"ports": []any{
		map[string]any{"name": "http", "port": int64(80)},
		map[string]any{"name": "https", "port": int64(443)},
	}}
	path, _ := merge.ParsePath("ports[*].name")
	fmt.Println(path.Get(service))
	// Output: [http https]
}

func ExamplePath_Set() {
	pod := map[string]any{"containers": []any{map[string]any{"name": "web"}}}

	memory, _ := merge.ParsePath(`containers[name="web"].resources.limits.memory`)
	fmt.Println(memory.Set(pod, "1Gi"), pod)

	image, _ := merge.ParsePath(`containers[name="mesh"].image`)
	fmt.Println(errors.Is(image.Set(pod, "mesh:2"), merge.ErrNoMatch))
	// Output:
	// <nil> map[containers:[map[name:web resources:map[limits:map[memory:1Gi]]]]]
	// true
}

func ExamplePath_Remove() {
	container := map[string]any{"env": []any{map[string]any{"name": "DEBUG"}, map[string]any{"name": "PORT"}}}
	path, _ := merge.ParsePath(`env[name="DEBUG"]`)
	path.Remove(container)
	fmt.Println(container)
	// Output: map[env:[map[name:PORT]]]
}

func ExamplePath_Overlaps() {
	name, _ := merge.ParsePath("metadata.name")
	wildcard, _ := merge.ParsePath("metadata[*]")
	labels, _ := merge.ParsePath("metadata.labels")
	fmt.Println(wildcard.Overlaps(name), labels.Overlaps(name))
	// Output: true false
}
