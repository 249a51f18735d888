package fake

import (
	"path"

	"github.com/kconverge/kconverge/fake/internal/server"
)

// Request describes one request to a [Cluster].
type Request struct {
	// Verb is get, list, watch, create, update, patch, apply, delete or deletecollection.
	// It is discover for discovery, OpenAPI and the version, and then only Path is also set.
	Verb string
	// Group is empty for the core group.
	Group string
	// Resource is the plural, such as "deployments".
	Resource    string
	Subresource string
	Namespace   string
	// Name is empty for a collection, and for a create that uses generateName.
	Name   string
	DryRun bool
	// FieldManager is set for a create, update, patch or apply.
	FieldManager string
	// Path is the path of the URL.
	Path string
}

func describe(r *server.Request) Request {
	return Request{
		Verb: r.Verb, Group: r.Resource.Group, Resource: r.Resource.Resource, Subresource: r.Subresource,
		Namespace: r.Namespace, Name: r.Name, DryRun: r.DryRun, FieldManager: r.Manager, Path: r.Path,
	}
}

// IsWrite reports whether the request asks to store or delete something. A dry run does not.
func (r Request) IsWrite() bool {
	switch r.Verb {
	case "create", "update", "patch", "apply", "delete", "deletecollection":
		return !r.DryRun
	}
	return false
}

// IsDiscovery reports whether the request is for discovery, OpenAPI or the version.
func (r Request) IsDiscovery() bool { return r.Verb == server.Discover }

// String gives a line such as "apply deployments/status default/web (dry run)".
func (r Request) String() string {
	if r.IsDiscovery() {
		return r.Verb + " " + r.Path
	}
	text := r.Verb + " " + path.Join(r.Resource, r.Subresource)
	if object := path.Join(r.Namespace, r.Name); object != "" {
		text += " " + object
	}
	if r.DryRun {
		text += " (dry run)"
	}
	return text
}
