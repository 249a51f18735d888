package server_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/fake/internal/server"
)

// This test links no controller-runtime, so it also runs when only client-go is raised. It uses each
// of the packages that the fake takes from the API server.
func TestTheServersOwnPackagesJudgeCustomResources(t *testing.T) {
	s := server.New(server.Options{})
	require.NoError(t, s.Seed(nil))
	const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	contentTypes := map[string]string{http.MethodPost: "application/yaml", http.MethodPatch: "application/merge-patch+json"}
	send := func(method, path, body string) string {
		in := httptest.NewRequest(method, path, strings.NewReader(body))
		in.Header.Set("Content-Type", contentTypes[method])
		r, err := s.Read(in, server.Client{User: server.Administrator(), Manager: "test"})
		require.NoError(t, err)
		response := s.Serve(r)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.Status + " " + string(text)
	}
	define := func(rule string) string {
		return send(http.MethodPost, definitions, `
metadata: {name: disks.test.example}
spec:
  group: test.example
  names: {kind: Disk, plural: disks}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            size: {type: string, maxLength: 9, default: 1Gi}
            template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
          x-kubernetes-validations: [{rule: "`+rule+`"}]`)
	}
	create := func(fields string) string {
		return send(http.MethodPost, "/apis/test.example/v1/disks", `{apiVersion: test.example/v1, kind: Disk, metadata: {name: a}, `+fields+`}`)
	}

	assert.Regexp(t, `^422 .*undefined field 'szie'`, define("isQuantity(self.szie)"))
	require.Regexp(t, `^201 `, define("isQuantity(self.size)"))
	assert.Regexp(t, `^422 .*failed rule: isQuantity\(self.size\)`, create("size: big"))
	assert.Regexp(t, `^422 .*must be of type string`, create("size: 1"))
	assert.Regexp(t, `^422 .*template.kind: Required`, create("template: {apiVersion: v1}"))
	assert.Regexp(t, `^422 .*status.acceptedNames.kind`, send(http.MethodPatch, definitions+"/disks.test.example/status", `{"status": {"acceptedNames": {"kind": "not a kind"}}}`))
	created := create("colour: red")
	assert.Regexp(t, `^201 .*"size":"1Gi"`, created)
	assert.NotContains(t, created, "colour")
}
