package main

import (
	"embed"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kconverge/kconverge/reconcile/manifest"
)

var (
	//go:embed config/crd.yaml config/rbac.yaml
	installationYAML embed.FS
	//go:embed config/sample.yaml
	sampleYAML []byte
)

// installation returns what a cluster needs before the operator starts: its CRD and its RBAC.
func installation() (objects []runtime.Object) {
	read, err := manifest.ReadFS(installationYAML, "config")
	utilruntime.Must(err)
	for _, obj := range read {
		objects = append(objects, obj)
	}
	return objects
}

func sample() *App {
	app := &App{}
	utilruntime.Must(yaml.UnmarshalStrict(sampleYAML, app))
	return app
}
