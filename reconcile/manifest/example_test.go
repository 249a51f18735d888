package manifest_test

import (
	"embed"
	"fmt"
	"strings"

	"github.com/kconverge/kconverge/reconcile/manifest"
)

func ExampleRead() {
	objects, err := manifest.Read("shop.yaml", strings.NewReader(`
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
# A template that rendered nothing.
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
`))
	if err != nil {
		panic(err)
	}
	for _, obj := range objects {
		fmt.Println(obj.GetKind(), obj.GetName())
	}
	// Output:
	// Namespace shop
	// ServiceAccount web
}

func ExampleRead_error() {
	_, err := manifest.Read("login.yaml", strings.NewReader(`apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: !hunter2
`))
	fmt.Println(err)
	// Output: login.yaml, document 1: line 5: unknown tag; put a value that starts with ! in quotes
}

//go:embed testdata/addon
var files embed.FS

func ExampleReadFS() {
	objects, err := manifest.ReadFS(files, "testdata/addon/*.yaml")
	if err != nil {
		panic(err)
	}
	for _, obj := range objects {
		fmt.Println(obj.GetKind(), obj.GetName())
	}
	// Output:
	// ServiceAccount agent
	// ConfigMap agent
	// Deployment agent
}
