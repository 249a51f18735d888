package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// reply is a JSON value or a stream, with its status code.
type reply struct {
	code   int
	value  any
	stream io.ReadCloser
	// contentType is JSON's if it is empty.
	contentType string
}

func ok(value any) reply { return reply{code: http.StatusOK, value: value} }

func raw(contentType string, data []byte) reply {
	return reply{code: http.StatusOK, contentType: contentType, stream: io.NopCloser(bytes.NewReader(data))}
}

// metaType names one of the kinds that belong to no API group, such as Status.
func metaType(name string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: name} }

func failure(err error) reply {
	status := kind.Status(err)
	return reply{code: int(status.Code), value: status}
}

// Refuse answers a request with an error.
func Refuse(r *Request, err error) *http.Response { return failure(err).response(r, nil) }

func (out reply) response(r *Request, warnings []string) *http.Response {
	response := &http.Response{
		Status: fmt.Sprintf("%d %s", out.code, http.StatusText(out.code)), StatusCode: out.code,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{"Content-Type": {cmp.Or(out.contentType, runtime.ContentTypeJSON)}},
		Body:   out.stream, ContentLength: -1, Request: r.http,
	}
	for _, warning := range warnings {
		if header, err := utilnet.NewWarningHeader(299, "-", warning); err == nil {
			response.Header.Add("Warning", header)
		}
	}
	if status, ok := out.value.(metav1.Status); ok && status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		response.Header.Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	if out.stream == nil {
		data, err := json.Marshal(out.value)
		if err != nil {
			return Refuse(r, err)
		}
		response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	}
	return response
}

// shape is the form in which a client wants objects.
type shape int

const (
	whole shape = iota
	metadataOnly
	rows
)

// acceptedShape picks the first form in the Accept header that is modelled. Replies are always JSON,
// which client-go reads whatever it asked for.
func (r *Request) acceptedShape() (shape, error) {
	accept := r.http.Header.Get("Accept")
	for clause := range strings.SplitSeq(accept, ",") {
		mediaType, params, _ := mime.ParseMediaType(clause)
		switch as := params["as"]; {
		case mediaType == runtime.ContentTypeYAML:
			// This is not modelled, but a later clause may be.
		case as == "":
			return whole, nil
		case strings.HasPrefix(as, "PartialObjectMetadata"):
			return metadataOnly, nil
		case as == "Table" && params["v"] == "v1":
			return rows, nil
		}
	}
	return whole, kind.NotModelled("replies as %s", accept)
}

// shaped gives obj in the form that the client asked for.
func (c *call) shaped(obj kind.Object) (any, error) {
	switch c.shape {
	case metadataOnly:
		return onlyMetadata(obj)
	case rows:
		return c.table(metav1.ListMeta{ResourceVersion: obj.GetResourceVersion()}, obj)
	default:
		return obj, nil
	}
}

func onlyMetadata(obj kind.Object) (*unstructured.Unstructured, error) {
	content, err := kind.Content(obj)
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": metav1.SchemeGroupVersion.String(), "kind": "PartialObjectMetadata", "metadata": content["metadata"],
	}}, err
}

// show replies with obj, or with its Scale if that is what the path names.
func (c *call) show(code int, obj kind.Object) (reply, error) {
	if c.Subresource == "scale" {
		scale, err := c.scaleOf(obj)
		if err != nil {
			return reply{}, err
		}
		obj = scale
	}
	value, err := c.shaped(obj)
	return reply{code: code, value: value}, err
}
