package custom

import (
	_ "embed"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation/path"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

//go:embed apiservice.yaml
var apiServiceSchema []byte

// APIService returns the one built-in kind whose Go type is in none of the modules that the fake imports.
var APIService = sync.OnceValue(func() *kind.Kind {
	var source apiextensionsv1.JSONSchemaProps
	utilruntime.Must(yaml.Unmarshal(apiServiceSchema, &source))
	k := customKind(newFamily(schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}).add("v1", &source), "apiservices", true)
	k.Traits &^= kind.Custom
	k.Categories = []string{"api-extensions"}
	k.Rules.Name, k.Rules.Changed, k.Rules.ValidateStatus = path.ValidatePathSegmentName, nil, nil
	return k
})
