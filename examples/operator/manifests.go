package main

import (
	_ "embed"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var (
	//go:embed config/crd.yaml
	crdYAML []byte
	//go:embed config/sample.yaml
	sampleYAML []byte
)

func crd() *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	utilruntime.Must(yaml.Unmarshal(crdYAML, &obj.Object))
	return obj
}

func sample() *App {
	app := &App{}
	utilruntime.Must(yaml.UnmarshalStrict(sampleYAML, app))
	return app
}
