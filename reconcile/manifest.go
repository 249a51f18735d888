package reconcile

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// takeFingerprint digests a struct as it was passed, unless expressions or ignored paths need its
// manifest anyway. Building that is a third of the time of a call that has nothing to do.
func (c *call) takeFingerprint() bool {
	if _, isUnstructured := c.passed.(runtime.Unstructured); isUnstructured || c.parsed.HasExpressions() || c.parsed.HasOverrides() || len(c.ignored) > 0 {
		return false
	}
	h, ok := jsonval.Fingerprint(c.passed, nil)
	if ok {
		c.fingerprint = jsonval.Mix(h, jsonval.HashString(c.result.Ref.APIVersion+" "+c.ownerKind.Version+" "+c.ownerUID))
	}
	return ok
}

// needManifest builds the manifest to apply, if that was put off.
func (a *attempt) needManifest() error {
	if a.manifest != nil {
		return nil
	}
	err := a.buildManifest()
	a.desired = a.manifest
	return err
}

func (c *call) buildManifest() error {
	if err := c.normalize(); err != nil {
		return err
	}
	if err := c.addOwner(); err != nil {
		return terminalError{err}
	}
	return nil
}

func (c *call) normalize() (err error) {
	if c.manifest, err = jsonval.FromBuilt(contentOf(c.passed)); err != nil {
		return terminalError{err}
	}
	if jsonval.Map(c.manifest, "metadata") == nil {
		return terminalError{errors.New("it serialises with no metadata; give its ObjectMeta the tag `json:\"metadata\"`")}
	}
	ref := c.result.Ref
	c.manifest["apiVersion"], c.manifest["kind"] = ref.APIVersion, ref.Kind
	(&unstructured.Unstructured{Object: c.manifest}).SetNamespace(ref.Namespace)
	c.Applier.directives.Strip(c.manifest)
	if err := engine.Normalize(c.gvk.GroupKind(), c.manifest); err != nil {
		return terminalError{err}
	}
	return nil
}

// contentOf returns what to convert of an object: its map, or the struct itself.
func contentOf(obj Object) any {
	if u, ok := obj.(runtime.Unstructured); ok {
		return u.UnstructuredContent()
	}
	return obj
}
