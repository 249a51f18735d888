package server

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/openapi"
)

func (s *Server) openAPIIndex() map[string]any {
	paths := map[string]any{}
	for _, gv := range s.kinds.groupVersions {
		path := openapi.PathOf(gv)
		paths[path] = map[string]any{"serverRelativeURL": fmt.Sprintf("/openapi/v3/%s?hash=%s", path, openapi.Digest(s.kinds.in(gv)))}
	}
	return map[string]any{"paths": paths}
}

// builtinDocuments maps a documentKey to the JSON of a group version that has only built-in kinds.
// Such a document is large and the same in every cluster, so a process encodes it once.
var builtinDocuments sync.Map

type documentKey struct {
	groupVersion schema.GroupVersion
	// disableSSA changes which patches the document lists.
	disableSSA bool
}

func (s *Server) openAPIV3(gv schema.GroupVersion) (reply, error) {
	kinds, key := s.kinds.in(gv), documentKey{gv, s.DisableSSA}
	// A CRD can add a kind to a group of Kubernetes' own.
	onlyBuiltin := !slices.ContainsFunc(kinds, func(k *kind.Kind) bool { return k.Is(kind.Custom) })
	if data, known := builtinDocuments.Load(key); known && onlyBuiltin {
		return raw(runtime.ContentTypeJSON, data.([]byte)), nil
	}
	document, err := openapi.Document(kinds, s.patchTypes)
	if err != nil {
		return reply{}, err
	}
	data, err := json.Marshal(document)
	if err != nil {
		return reply{}, err
	}
	if onlyBuiltin {
		builtinDocuments.Store(key, data)
	}
	return raw(runtime.ContentTypeJSON, data), nil
}

// openAPIV2 describes no kind. kubectl will not apply a List without this document, and with an
// empty one it leaves the validation to the server. It asks for protobuf.
func (c *call) openAPIV2() (reply, error) {
	if !strings.Contains(c.http.Header.Get("Accept"), "+protobuf") {
		return reply{}, kind.NotModelled("the path /openapi/v2")
	}
	data, err := proto.Marshal(&openapiv2.Document{Swagger: "2.0", Info: &openapiv2.Info{Title: "Kubernetes", Version: modelled.GitVersion}})
	return raw("application/com.github.proto-openapi.spec.v2.v1.0+protobuf", data), err
}
