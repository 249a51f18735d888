package intent

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/terminal"
)

type lazyManifest struct {
	once   sync.Once
	values map[string]any
	err    error
	hadTTL bool
}

func (in *Intent) buildManifest() (map[string]any, error) {
	manifest, err := in.convert()
	if err != nil {
		return nil, terminal.Mark(err)
	}
	manifest["apiVersion"], manifest["kind"] = in.Kind.ToAPIVersionAndKind()
	metadata := jsonval.Map(manifest, "metadata")
	if delete(metadata, "namespace"); in.Namespace != "" {
		metadata["namespace"] = in.Namespace
	}
	if in.Purpose == ApplyStatus {
		return manifest, nil
	}
	in.config.Directives.Strip(manifest)
	if err := engine.Normalize(in.Kind.GroupKind(), manifest); err != nil {
		return nil, terminal.Mark(err)
	}
	if spec := jsonval.Map(manifest, "spec"); in.Member != nil && in.Kind.GroupKind() == kinds.Job {
		in.manifest.hadTTL = spec["ttlSecondsAfterFinished"] != nil
		delete(spec, "ttlSecondsAfterFinished")
	}
	if err := in.checkRestarts(manifest); err != nil {
		return nil, terminal.Mark(err)
	}
	// Whether a member gets a reference depends on the live object too. See [Ties].
	if in.Owner != nil && in.Purpose != Delete && in.Member == nil {
		err = addController(metadata, in.Owner)
	}
	return manifest, terminal.Mark(err)
}

// convert copies the part of the caller's object that the call is about.
func (in *Intent) convert() (map[string]any, error) {
	named := func() map[string]any { return map[string]any{"metadata": map[string]any{"name": in.Name}} }
	if in.Purpose == ReleaseFields || in.Purpose == Revise {
		return named(), nil
	}
	fromGo := jsonval.FromBuilt
	if in.Purpose == ApplyFields {
		fromGo = jsonval.FromPartial
	}
	whole, err := fromGo(Content(in.object))
	switch {
	case err != nil:
		return nil, err
	case jsonval.Map(whole, "metadata") == nil:
		return nil, errors.New("its JSON form has no metadata; give its ObjectMeta the tag `json:\"metadata\"`")
	case in.Purpose != ApplyStatus:
		return whole, nil
	case whole["status"] == nil:
		return named(), nil
	default:
		return jsonval.With(named(), whole["status"], "status"), nil
	}
}

// InCallersType returns the value for [engine.Input.InCallersType].
func (in *Intent) InCallersType(live map[string]any) func() map[string]any {
	if _, isUnstructured := in.object.(runtime.Unstructured); isUnstructured || in.Purpose != ApplyStatus {
		return nil
	}
	return func() map[string]any {
		read := reflect.New(reflect.Indirect(reflect.ValueOf(in.object)).Type()).Interface()
		// A status that the type cannot hold is none that the caller has read.
		if text, err := json.Marshal(map[string]any{"status": live["status"]}); err != nil || json.Unmarshal(text, read) != nil {
			return nil
		}
		values, _ := jsonval.FromBuilt(read)
		return values
	}
}

// addController puts the owner's controller reference into a manifest's metadata.
func addController(metadata map[string]any, owner *Owner) error {
	refs, isList := metadata["ownerReferences"].([]any)
	if !isList && metadata["ownerReferences"] != nil {
		return errors.New("`metadata.ownerReferences` must be a list; correct it")
	}
	refs = slices.DeleteFunc(refs, func(item any) bool { return owner.Is(Reference(item)) })
	for _, item := range refs {
		if other := Reference(item); *other.Controller {
			return fmt.Errorf("WithOwner: the manifest already names the controller %s; remove one of the two", DescribeReference(other))
		}
	}
	metadata["ownerReferences"] = append(refs, owner.controllerReference())
	return nil
}
