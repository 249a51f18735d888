package server

import (
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// Discover is the verb of every request that is not for a resource.
const Discover = "discover"

// Request is an HTTP request in the terms of the Kubernetes API.
type Request struct {
	Verb        string
	Path        string
	Resource    schema.GroupVersionResource
	Namespace   string
	Name        string
	Subresource string
	DryRun      bool
	Manager     string
	// GenerateName is that of the object that a create sends.
	GenerateName string

	user      authenticationv1.UserInfo
	http      *http.Request
	query     url.Values
	mediaType string
	body      []byte
	named     bool // the path holds a name
}

// Read consumes an HTTP request. A write that names no field manager gets the client's,
// or failing that the start of its user agent.
func (s *Server) Read(in *http.Request, client Client) (*Request, error) {
	r := &Request{Verb: Discover, Path: in.URL.Path, user: client.User, http: in, query: in.URL.Query()}
	r.mediaType, _, _ = mime.ParseMediaType(in.Header.Get("Content-Type"))
	if in.Body != nil {
		defer in.Body.Close()
		var err error
		if r.body, err = io.ReadAll(io.LimitReader(in.Body, maxBody+1)); err != nil {
			return nil, err
		}
	}
	if r.readPath() {
		r.Verb = r.verb()
	}
	switch r.Verb {
	case "create", "update", "patch", "apply":
		r.readWrite(s, client.Manager)
	case "delete", "deletecollection":
		// Bad options are reported when the request is served.
		options, _ := s.deleteOptions(r)
		r.DryRun = len(options.DryRun) > 0
	}
	return r, nil
}

// readPath reports whether the path is that of a resource.
func (r *Request) readPath() bool {
	parts := strings.Split(strings.Trim(r.Path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		r.Resource.Version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		r.Resource.Group, r.Resource.Version, parts = parts[1], parts[2], parts[3:]
	default:
		return false
	}
	// Below a namespace lie the resources in it, and two subresources of its own.
	inNamespace := parts[0] == "namespaces" && len(parts) > 2 && parts[2] != "status" && parts[2] != "finalize"
	if inNamespace {
		r.Namespace, parts = parts[1], parts[2:]
	}
	r.Resource.Resource = parts[0]
	r.named = len(parts) > 1
	if r.named {
		r.Name, r.Subresource = parts[1], strings.Join(parts[2:], "/")
	}
	return true
}

func (r *Request) verb() string {
	switch method := r.http.Method; {
	case method == http.MethodGet && r.named:
		return "get"
	case method == http.MethodGet && r.watches():
		return "watch"
	case method == http.MethodGet:
		return "list"
	case method == http.MethodPost:
		return "create"
	case method == http.MethodPut:
		return "update"
	case method == http.MethodPatch && r.mediaType == string(types.ApplyPatchType):
		return "apply"
	case method == http.MethodDelete && !r.named:
		return "deletecollection"
	default:
		return strings.ToLower(method)
	}
}

// watches reads the parameter "watch" as a server does, for which any value but false and 0 is true.
func (r *Request) watches() (watch bool) {
	values := r.query["watch"]
	_ = runtime.Convert_Slice_string_To_bool(&values, &watch, nil) // It never fails.
	return watch
}

// readWrite finds the field manager of a write, whether it is a dry run, and the name of what it creates.
func (r *Request) readWrite(s *Server, manager string) {
	if manager != "" && r.query.Get("fieldManager") == "" {
		r.query.Set("fieldManager", manager)
	}
	program, _, _ := strings.Cut(r.http.UserAgent(), "/")
	r.Manager = cmp.Or(r.query.Get("fieldManager"), program)
	r.DryRun = r.query.Has("dryRun")
	if r.Verb == "create" && !r.named {
		// A bad body is reported when the request is served.
		var head struct {
			Metadata struct{ Name, GenerateName string }
		}
		if data, err := s.bodyJSON(r); err == nil && json.Unmarshal(data, &head) == nil {
			r.Name = head.Metadata.Name
			r.GenerateName = head.Metadata.GenerateName
		}
	}
}

// options reads the query into one of metav1's options types.
func (r *Request) options(into runtime.Object) error {
	return badRequest(parameterCodec.DecodeParameters(r.query, metav1.SchemeGroupVersion, into))
}
