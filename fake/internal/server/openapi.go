package server

import (
	"fmt"
	"strings"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"google.golang.org/protobuf/proto"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/openapi"
)

func (s *Server) openAPIIndex() map[string]any {
	paths := map[string]any{}
	for _, gv := range s.kinds.groupVersions() {
		path := openapi.PathOf(gv)
		paths[path] = map[string]any{"serverRelativeURL": fmt.Sprintf("/openapi/v3/%s?hash=%s", path, openapi.Digest(s.kinds.in(gv)))}
	}
	return map[string]any{"paths": paths}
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
