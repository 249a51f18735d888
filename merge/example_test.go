package merge_test

import (
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/merge"
)

func fromYAML(text string) (obj map[string]any) {
	if err := yaml.Unmarshal([]byte(text), &obj); err != nil {
		log.Fatal(err)
	}
	return obj
}

func ExampleThreeWay() {
	opts := merge.Options{FieldManager: "shop"}
	live, _ := merge.ThreeWay(fromYAML(`{apiVersion: v1, kind: ConfigMap, data: {colour: red, size: L}}`), nil, opts)

	live["data"].(map[string]any)["theirs"] = "stays"

	merged, _ := merge.ThreeWay(fromYAML(`{apiVersion: v1, kind: ConfigMap, data: {colour: blue}}`), live, opts)
	fmt.Println(merged["data"])
	// Output: map[colour:blue theirs:stays]
}

func ExampleDiff() {
	from := fromYAML(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: web, image: "web:1", resources: {limits: {cpu: 500m}}}]}}`)
	to := fromYAML(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: web, image: "web:2", resources: {limits: {cpu: 0.5}}}]}}`)

	changes, _ := merge.Diff(from, to, merge.Schema{})
	for _, c := range changes {
		fmt.Println(c.Path, c.From, "->", c.To)
	}
	// Output: spec.containers[name="web"].image web:1 -> web:2
}

func ExampleManagers() {
	live := fromYAML(`
apiVersion: apps/v1
kind: Deployment
metadata:
  managedFields: [{manager: keda, operation: Update, fieldsV1: {"f:spec": {"f:replicas": {}}}}]
spec: {replicas: 7}`)
	replicas, _ := merge.ParsePath("spec.replicas")

	fmt.Println(merge.Managers(live, replicas, merge.Schema{}))
	// Output: [keda] <nil>
}

func ExampleParseOpenAPI() {
	// A server has this document at /openapi/v3/apis/a.example/v1.
	widgets, _ := merge.ParseOpenAPI([]byte(widgetOpenAPI), schema.GroupVersion{Group: "a.example", Version: "v1"})

	desired := fromYAML(`{apiVersion: a.example/v1, kind: Widget, ports: [{port: 80}]}`)
	live := fromYAML(`{apiVersion: a.example/v1, kind: Widget, ports: [{port: 9090}]}`)
	merged, _ := merge.ThreeWay(desired, live, merge.Options{FieldManager: "shop", Schema: widgets})
	fmt.Println(merged["ports"])
	// Output: [map[port:9090] map[port:80]]
}

func ExampleRecordKey() {
	fmt.Println(merge.RecordKey("shop"))
	// Output: kconverge/shop-8d9001d32c6a
}
