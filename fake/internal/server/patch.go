package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

func (c *call) patch() (reply, error) {
	if accepted := c.patchTypes(c.kind); !slices.Contains(accepted, c.mediaType) {
		return reply{}, unsupportedMediaType(accepted...)
	}
	var options metav1.PatchOptions
	if err := c.options(&options); err != nil {
		return reply{}, err
	}
	faults := metav1validation.ValidatePatchOptions(&options, types.PatchType(c.mediaType))
	if err := invalidOptions("PatchOptions", faults); err != nil {
		return reply{}, err
	}
	return c.update(c.Verb == "apply", func(live kind.Object) (obj kind.Object, err error) {
		if c.Verb == "apply" {
			obj, err = c.applied(live, ptr.Deref(options.Force, false))
		} else {
			obj, err = c.patched(live)
		}
		if err != nil {
			return nil, err
		}
		if live == nil && obj.GetUID() != "" {
			return nil, c.conflict("uid mismatch: the provided object specified uid %s, and no existing object was found", obj.GetUID())
		}
		return obj, c.place(obj)
	})
}

func (s *Server) patchTypes(k *kind.Kind) []string {
	accepted := []string{string(types.JSONPatchType), string(types.MergePatchType)}
	if !k.Is(kind.Custom) {
		accepted = append(accepted, string(types.StrategicMergePatchType))
	}
	if !s.DisableSSA {
		accepted = append(accepted, string(types.ApplyPatchType))
	}
	return accepted
}

// applied returns live after a server-side apply. live is nil if there is no such object yet.
func (c *call) applied(live kind.Object, force bool) (kind.Object, error) {
	patch := &unstructured.Unstructured{Object: map[string]any{}}
	// The strict parser differs only in that it refuses duplicate keys, so most bodies are parsed once.
	data, duplicate := yaml.YAMLToJSONStrict(c.body)
	var err error
	if duplicate != nil {
		data, err = yaml.YAMLToJSON(c.body)
	}
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(data, &patch.Object)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding YAML: %v", err))
	}
	manager, err := c.view().Manager(c.Subresource)
	if err != nil {
		return nil, err
	}
	if live == nil {
		live = c.view().Format.New()
	}
	obj, err := manager.Apply(live, patch, c.Manager, force)
	if err != nil {
		return nil, err
	}
	if duplicate != nil && c.checkStrict([]error{duplicate}) != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error strict decoding YAML: %v", duplicate))
	}
	return obj.(kind.Object), nil
}

// patched returns live after a JSON, merge or strategic patch.
func (c *call) patched(live kind.Object) (kind.Object, error) {
	data, err := c.patchedJSON(live)
	if err != nil {
		return nil, err
	}
	obj, strict, err := c.view().Format.Decode(data)
	if err == nil {
		err = c.checkStrict(strict)
	}
	if err != nil {
		return nil, apierrors.NewInvalid(schema.GroupKind{}, "",
			field.ErrorList{field.Invalid(field.NewPath("patch"), c.quoteOfFailure(data), err.Error())})
	}
	if got, want := obj.GetObjectKind().GroupVersionKind(), c.view().GVK; got.GroupVersion() != want.GroupVersion() {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("a patch cannot change the apiVersion from %s", want.GroupVersion()))
	}
	return c.track(live, obj)
}

// quoteOfFailure is what a server quotes when a patched object does not decode: a strategic patch
// itself, and for any other the whole object, even a Secret.
func (c *call) quoteOfFailure(patched []byte) string {
	var patch map[string]any
	if types.PatchType(c.mediaType) == types.StrategicMergePatchType && kjson.UnmarshalCaseSensitivePreserveInts(c.body, &patch) == nil {
		return fmt.Sprint(patch)
	}
	return string(patched)
}

func (c *call) patchedJSON(live kind.Object) ([]byte, error) {
	data, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	if types.PatchType(c.mediaType) == types.JSONPatchType {
		return applyJSONPatch(data, c.body)
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(c.body, &map[string]any{}); err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	if types.PatchType(c.mediaType) == types.MergePatchType {
		data, err = jsonpatch.MergePatch(data, c.body)
		return data, badRequest(err)
	}
	if _, ok := live.(*unstructured.Unstructured); ok {
		return nil, kind.NotModelled("strategic merge patches of %s", c.kind.Plural)
	}
	data, err = strategicpatch.StrategicMergePatch(data, c.body, live)
	return data, strategicError(err)
}

func applyJSONPatch(data, body []byte) ([]byte, error) {
	patch, err := jsonpatch.DecodePatch(body)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	if data, err = patch.Apply(data); err != nil {
		return nil, errRejected
	}
	return data, nil
}

// strategicError gives the failure of a strategic patch the status code that a server gives it.
func strategicError(err error) error {
	for _, malformed := range []error{
		mergepatch.ErrBadJSONDoc, mergepatch.ErrBadPatchFormatForPrimitiveList, mergepatch.ErrBadPatchFormatForRetainKeys,
		mergepatch.ErrBadPatchFormatForSetElementOrderList, mergepatch.ErrUnsupportedStrategicMergePatchFormat,
	} {
		if errors.Is(err, malformed) {
			return badRequest(err)
		}
	}
	if errors.Is(err, mergepatch.ErrNoListOfLists) || errors.Is(err, mergepatch.ErrPatchContentNotMatchRetainKeys) {
		return errRejected
	}
	return err
}
