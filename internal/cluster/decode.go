package cluster

import (
	"net/http"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// newDynamicClient is client-go's, except that it parses a reply once. That one scans it six times, which
// is a quarter of the CPU time of a change.
func newDynamicClient(cfg *rest.Config, httpClient *http.Client) (*dynamic.DynamicClient, error) {
	cfg = dynamic.ConfigFor(cfg)
	cfg.GroupVersion = nil
	cfg.NegotiatedSerializer = onePassSerializer{cfg.NegotiatedSerializer}
	client, err := rest.UnversionedRESTClientForConfigAndClient(cfg, httpClient)
	return dynamic.New(client), err
}

type onePassSerializer struct{ runtime.NegotiatedSerializer }

func (s onePassSerializer) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return onePassDecoder{s.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

// onePassDecoder leaves to client-go all but one object in JSON: lists, refusals and what is malformed.
type onePassDecoder struct{ runtime.Decoder }

func (d onePassDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if obj, isObject := into.(*unstructured.Unstructured); isObject && utiljson.Unmarshal(data, &obj.Object) == nil && obj.GetKind() != "" {
		kind := obj.GroupVersionKind()
		return obj, &kind, nil
	}
	return d.Decoder.Decode(data, defaults, into)
}
