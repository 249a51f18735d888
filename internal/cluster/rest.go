package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/jsonval"
)

// restClient makes the same requests as client-go's dynamic client. It exists because that one reads
// each reply several times over, which is a quarter of the CPU time of a write.
type restClient struct {
	client rest.Interface
	// rare makes the requests whose replies do not matter, or are seldom needed.
	rare dynamicClient
}

func newRESTClient(client rest.Interface) restClient {
	return restClient{client: client, rare: dynamicClient{dynamic.New(client)}}
}

func (r restClient) Get(ctx context.Context, at Address) (map[string]any, error) {
	return objectFrom(ctx, aimedAt(r.client.Get(), at))
}

func (r restClient) Create(ctx context.Context, at Address, obj map[string]any, opts metav1.CreateOptions) (map[string]any, error) {
	at.Name = ""
	return sendObject(ctx, withOptions(aimedAt(r.client.Post(), at), &opts), obj)
}

func (r restClient) Update(ctx context.Context, at Address, obj map[string]any, opts metav1.UpdateOptions) (map[string]any, error) {
	return sendObject(ctx, withOptions(aimedAt(r.client.Put(), at), &opts), obj)
}

func (r restClient) Patch(ctx context.Context, at Address, kind types.PatchType, patch []byte, opts metav1.PatchOptions) (map[string]any, error) {
	return objectFrom(ctx, withOptions(aimedAt(r.client.Patch(kind), at), &opts).Body(patch))
}

func (r restClient) List(ctx context.Context, of Address, opts metav1.ListOptions) ([]map[string]any, error) {
	return r.rare.List(ctx, of, opts)
}

func (r restClient) Delete(ctx context.Context, at Address, opts metav1.DeleteOptions) error {
	return r.rare.Delete(ctx, at, opts)
}

// aimedAt sets a request's path. Its empty segments are dropped.
func aimedAt(request *rest.Request, at Address) *rest.Request {
	path := []string{"api", at.Kind.Version}
	if at.Kind.Group != "" {
		path = []string{"apis", at.Kind.Group, at.Kind.Version}
	}
	if at.Namespace != "" {
		path = append(path, "namespaces", at.Namespace)
	}
	return request.AbsPath(append(path, at.Resource, at.Name, at.Subresource)...)
}

func withOptions(request *rest.Request, opts runtime.Object) *rest.Request {
	return request.SpecificallyVersionedParams(opts, scheme.ParameterCodec, metav1.Unversioned)
}

func sendObject(ctx context.Context, request *rest.Request, obj map[string]any) (map[string]any, error) {
	body, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	return objectFrom(ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
}

func objectFrom(ctx context.Context, request *rest.Request) (map[string]any, error) {
	result := request.SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	obj, ok := jsonval.Decode(body)
	// The body is not quoted, because it may hold a Secret's values.
	isStatus := obj["kind"] == "Status" && obj["apiVersion"] == "v1"
	if !ok || obj["kind"] == nil || isStatus {
		return nil, fmt.Errorf("the reply of %d bytes is not a Kubernetes object in JSON; check for a proxy in front of the API server", len(body))
	}
	return obj, nil
}
