package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/reconcile/manifest"
)

// input is an object and the -f that it came from.
type input struct {
	*unstructured.Unstructured
	// source is, for example, "app.yaml, object 2".
	source string
}

// readInputs returns the objects of the named files and directories in order. "-" is stdin.
func readInputs(names []string, stdin io.Reader) ([]input, error) {
	var all []input
	for _, name := range names {
		objects, err := readObjects(name, stdin)
		if err != nil {
			return nil, err
		}
		for i, obj := range objects {
			all = append(all, input{obj, fmt.Sprintf("%s, object %d", displayName(name), i+1)})
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("found no object in %s", strings.Join(names, ", "))
	}
	return all, nil
}

func displayName(name string) string {
	if name == "-" {
		return "standard input"
	}
	return name
}

func readObjects(name string, stdin io.Reader) ([]*unstructured.Unstructured, error) {
	if name == "-" {
		return manifest.Read(displayName(name), stdin)
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return readDirectory(name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.Read(name, file)
}

func readDirectory(name string) ([]*unstructured.Unstructured, error) {
	objects, err := manifest.ReadFS(os.DirFS(name), ".")
	// A directory may be empty, as long as another -f has objects. A link that leads nowhere is a PathError.
	isEmpty := errors.Is(err, fs.ErrNotExist) && !errors.As(err, new(*fs.PathError))
	if err != nil && !isEmpty {
		return nil, fmt.Errorf("in %s: %w", name, err)
	}
	return objects, nil
}

// identity leaves out the API version, since all versions serve the same object.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// distinct returns each object once. It refuses two different manifests of one object, which would
// undo each other on every run. namespace is for objects that name none.
func distinct(objects []input, namespace string) (once []input, err error) {
	seen := map[identity]input{}
	for _, obj := range objects {
		key := identity{obj.GroupVersionKind().GroupKind(), cmp.Or(obj.GetNamespace(), namespace), obj.GetName()}
		switch first, isRepeat := seen[key]; {
		case !isRepeat:
			once = append(once, obj)
		case !reflect.DeepEqual(first.Object, obj.Object):
			return nil, fmt.Errorf("%s: %s %s is also defined, differently, in %s; keep one", obj.source, obj.GetKind(), obj.GetName(), first.source)
		}
		seen[key] = obj
	}
	return once, nil
}
