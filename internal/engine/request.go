package engine

import (
	"maps"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
)

// Method is the kind of request that carries a write.
type Method int

// The methods: server-side apply, POST, JSON merge patch and PUT.
const (
	Apply Method = iota
	Create
	Patch
	Update
)

// Request is one request. For a live object its body carries the uid and the resourceVersion.
type Request struct {
	Method Method
	Body   map[string]any
	// Rebuilds is true if the write removes whatever the live object has and our copy of it lacks.
	Rebuilds bool
	// FallbackReason says why a server-side apply is sent as a merge.
	FallbackReason string
}

// AsPost returns a create as a POST. A create by server-side apply carries a resourceVersion, so that
// it fails on an object that exists by then. A POST does that by itself.
func (r Request) AsPost() Request {
	metadata := jsonval.Without(jsonval.Map(r.Body, "metadata"), "resourceVersion")
	return Request{Method: Create, Body: jsonval.With(r.Body, metadata, "metadata")}
}

var preconditions = []string{"uid", "resourceVersion"}

// withPreconditions returns a copy of metadata that only this revision of the live object accepts.
func withPreconditions(metadata, live map[string]any) map[string]any {
	guarded := jsonval.Without(metadata)
	for _, name := range preconditions {
		if v := jsonval.Get(live, "metadata", name); v != nil {
			guarded[name] = v
		}
	}
	return guarded
}

// request returns the request that gives the target.
func (m *objectMerge) request() (Request, error) {
	switch {
	case m.live == nil:
		return m.createRequest()
	case m.in.Strategy != SSA:
		return m.updateRequest()
	}
	body := m.applyBody()
	reason := m.fallbackReason(body)
	if reason == "" {
		return m.applyRequest(body)
	}
	request, err := m.updateRequest()
	request.FallbackReason = reason
	return request, err
}

func (m *objectMerge) createRequest() (Request, error) {
	if m.in.Strategy != SSA {
		body, err := m.targetObject()
		return Request{Method: Create, Body: body}, err
	}
	body := m.withMarker(withIdentity(m.target, m.in.Desired))
	var err error
	if m.appliesRecord() {
		body, err = m.withRecord(body)
	}
	// No stored object has this resourceVersion. So the apply creates the object, or fails with a
	// conflict if someone else has just created it.
	// See Store.Update in https://github.com/kubernetes/apiserver/blob/v0.34.3/pkg/registry/generic/registry/store.go
	return Request{Method: Apply, Body: jsonval.With(body, "1", "metadata", "resourceVersion")}, err
}

// updateRequest returns the patch or the full update that makes the live object's content the target.
func (m *objectMerge) updateRequest() (Request, error) {
	managed, err := m.managedFields()
	if err != nil {
		return Request{}, err
	}
	target, err := m.targetObject()
	if err != nil {
		return Request{}, err
	}
	request := Request{Method: Update, Body: target, Rebuilds: true}
	if m.in.Strategy != Replace {
		// A merge patch cannot store null, which it reads as a removal.
		if patch := jsonval.NewPatch(m.in.Live, target); !patch.NeedsNull {
			request = Request{Method: Patch, Body: patch.Body, Rebuilds: patch.Rebuilds}
		}
	}
	metadata := withPreconditions(jsonval.Map(request.Body, "metadata"), m.in.Live)
	if managed != nil && !m.in.goesToStatusSubresource() {
		metadata["managedFields"] = managed
	}
	request.Body["metadata"] = metadata
	return request, nil
}

// targetObject returns the target as a whole object, with the record that a merge gives it.
func (m *objectMerge) targetObject() (map[string]any, error) {
	if m.live == nil {
		return m.withRecord(m.withMarker(withIdentity(m.target, m.in.Desired)))
	}
	if m.in.Part == StatusOnly {
		obj := jsonval.Without(m.in.Live, "status")
		maps.Copy(obj, fieldsOf(m.target))
		return obj, nil
	}
	obj := m.withMarker(withIdentity(m.target, m.in.Live, kinds.ServerMetadata...))
	if status, exists := m.in.Live["status"]; exists {
		obj["status"] = status
	}
	return m.withRecord(obj)
}
