package openapi

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/kind"
)

// PathOf returns the path at which a group version is served, with no leading slash.
func PathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}

// Document returns the v3 document for the kinds of one group version. Of the operations it has those
// that kubectl reads: a kind's create, which ties the resource to its model, and its patch, which
// tells that the server validates fields and which patches it takes.
func Document(kinds []*kind.Kind, patchTypes func(*kind.Kind) []string) (map[string]any, error) {
	models, paths := Models{}, map[string]any{}
	for _, k := range kinds {
		if k.Is(kind.Unmodelled) {
			continue
		}
		own, err := k.Format.Models()
		if err != nil {
			return nil, err
		}
		maps.Copy(models, own)
		collection := "/" + PathOf(k.GVK.GroupVersion())
		if k.Is(kind.Namespaced) {
			collection += "/namespaces/{namespace}"
		}
		collection = path.Join(collection, k.Plural)
		paths[collection] = map[string]any{"post": operation(k, "post", []string{"*/*"})}
		if !k.Is(kind.Command) {
			paths[collection+"/{name}"] = map[string]any{"patch": operation(k, "patch", patchTypes(k))}
		}
	}
	return map[string]any{
		"openapi":    "3.0.0",
		"info":       map[string]any{"title": "Kubernetes", "version": "unversioned"},
		"paths":      paths,
		"components": map[string]any{"schemas": models},
	}, nil
}

func operation(k *kind.Kind, action string, mediaTypes []string) map[string]any {
	content := map[string]any{}
	for _, mediaType := range mediaTypes {
		content[mediaType] = map[string]any{"schema": map[string]any{"type": "object"}}
	}
	var parameters []any
	for _, name := range []string{"dryRun", "fieldManager", "fieldValidation"} {
		parameters = append(parameters, map[string]any{"name": name, "in": "query", "schema": map[string]any{"type": "string"}})
	}
	return map[string]any{
		"parameters":          parameters,
		"requestBody":         map[string]any{"content": content, "required": true},
		"responses":           map[string]any{"200": map[string]any{"description": "OK"}},
		"x-kubernetes-action": action,
		kindExtension:         kindValue(k.GVK),
	}
}

// Digest changes when the document for the kinds of one group version does.
func Digest(kinds []*kind.Kind) string {
	hash := sha256.New()
	for _, k := range kinds {
		fmt.Fprintf(hash, "%s %s %d %x\n", k.GVK.Kind, k.Plural, k.Traits, k.SchemaDigest[:])
	}
	return fmt.Sprintf("%X", hash.Sum(nil))
}
