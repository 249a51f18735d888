package server

import (
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternalscheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/fake/internal/builtin"
	"github.com/kconverge/kconverge/fake/internal/kind"
)

var parameterCodec = metainternalscheme.ParameterCodec

// bodyJSON returns the body as JSON, whichever encoding it came in.
func (s *Server) bodyJSON(r *Request) ([]byte, error) {
	switch r.mediaType {
	case "", runtime.ContentTypeJSON:
		return r.body, nil
	case runtime.ContentTypeYAML:
		data, err := yaml.YAMLToJSON(r.body)
		return data, badRequest(err)
	case runtime.ContentTypeProtobuf:
		return s.protobufJSON(r.body)
	}
	return nil, unsupportedMediaType(runtime.ContentTypeJSON, runtime.ContentTypeYAML, runtime.ContentTypeProtobuf)
}

func (s *Server) protobufJSON(body []byte) ([]byte, error) {
	obj, gvk, err := protobuf.NewSerializer(builtin.Scheme(), builtin.Scheme()).Decode(body, nil, nil)
	if runtime.IsNotRegisteredError(err) && s.Scheme != nil {
		obj, gvk, err = protobuf.NewSerializer(s.Scheme, s.Scheme).Decode(body, nil, nil)
	}
	if runtime.IsNotRegisteredError(err) {
		return nil, kind.NotModelled("protobuf for %s, which is not in Options.Scheme", gvk.Kind)
	}
	if err != nil {
		return nil, badRequest(err)
	}
	obj.GetObjectKind().SetGroupVersionKind(*gvk)
	return json.Marshal(obj)
}

// sentObject reads the options of a POST or PUT and then its object, which it places at the URL.
func (c *call) sentObject(options runtime.Object, checkOptions func() error) (kind.Object, error) {
	if err := c.options(options); err != nil {
		return nil, err
	}
	if err := checkOptions(); err != nil {
		return nil, err
	}
	obj, err := c.decodeBody()
	if err != nil {
		return nil, err
	}
	return obj, c.place(obj)
}

// decodeBody reads the body as an object of the kind that the path takes.
func (c *call) decodeBody() (kind.Object, error) {
	data, err := c.bodyJSON(c.Request)
	if err != nil {
		return nil, err
	}
	want := c.view().GVK
	obj, strict, err := c.view().Format.Decode(data)
	if err == nil {
		err = c.checkStrict(strict)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(
			fmt.Sprintf("%s in version %q cannot be handled as a %s: %v", want.Kind, want.Version, want.Kind, err))
	}
	if got := obj.GetObjectKind().GroupVersionKind().GroupVersion(); got != want.GroupVersion() {
		return nil, apierrors.NewBadRequest(fmt.Sprintf(
			"the API version in the data (%s) does not match the expected API version (%s)", got, want.GroupVersion()))
	}
	return obj, nil
}

// checkStrict treats unknown and duplicate fields as fieldValidation asks.
func (c *call) checkStrict(faults []error) error {
	switch mode := c.query.Get("fieldValidation"); {
	case len(faults) == 0, mode == metav1.FieldValidationIgnore:
	case mode == metav1.FieldValidationStrict:
		return runtime.NewStrictDecodingError(faults)
	default:
		for _, fault := range faults {
			c.warn(fault.Error())
		}
	}
	return nil
}

// place puts obj in the namespace of the URL, and checks that it does not name another.
func (c *call) place(obj kind.Object) error {
	if own := obj.GetNamespace(); own != "" && own != c.Namespace && c.kind.Is(kind.Namespaced) {
		return apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
	}
	obj.SetNamespace(c.Namespace)
	switch name := obj.GetName(); {
	case !c.named, name == c.Name, c.view().Is(kind.Command):
		return nil
	case name == "":
		return apierrors.NewBadRequest(fmt.Sprintf(
			"the name of the object (%s based on URL) was undeterminable: name must be provided", c.Name))
	default:
		return apierrors.NewBadRequest(fmt.Sprintf(
			"the name of the object (%s) does not match the name on the URL (%s)", name, c.Name))
	}
}
