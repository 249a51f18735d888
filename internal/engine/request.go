package engine

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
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
	// No object has this version, so the apply creates one or fails with a conflict.
	return Request{Method: Apply, Body: jsonval.With(body, "1", "metadata", "resourceVersion")}, nil
}

// applyBody returns the content to apply. It has the live values of the pinned fields that we own,
// because leaving those out would remove them.
func (m *objectMerge) applyBody() *shape.Node {
	if m.leavesObject() {
		return m.sent
	}
	return extract(m.target, m.sent, fields.Top(fields.Within(m.owners.apply, m.pinned)))
}

// extract returns the parts of the target that are sent or owned.
func extract(target, sent *shape.Node, owned fields.Cursor) *shape.Node {
	if !owned.Below() && sent != nil {
		return sent
	}
	targets, opens := target.Open()
	if !opens {
		return target
	}
	sents, _ := sent.Open()
	out := targets.Builder()
	for i := range targets.Children {
		child := &targets.Children[i]
		sentChild, ownedChild := sents.Child(child.ID), owned.Child(child.Step)
		isMissingKey := sent == nil && target.IsKey(child)
		if sentChild != nil || ownedChild.Any() || isMissingKey {
			out.Add(child, extract(child, sentChild, ownedChild).Value)
		}
	}
	return target.With(out.Value())
}

func (m *objectMerge) applyRequest(content *shape.Node) (request Request, err error) {
	request = Request{Method: Apply, Body: withIdentity(content, m.in.Live, preconditions...)}
	if m.appliesMarker() {
		request.Body = m.withMarker(request.Body)
	}
	if m.owners.record != nil {
		request.Body, err = m.withRecord(request.Body)
	}
	return request, err
}

// appliesMarker reports whether an apply must carry the marker. Leaving out a live one could remove
// it, unless another entry owns it.
func (m *objectMerge) appliesMarker() bool {
	if m.in.Part == StatusOnly || m.leavesObject() {
		return false
	}
	protects := func(e fields.Entry) bool { return !m.owners.isOurApply(e) && e.Set.Has(markerPath) }
	return m.in.Marker != "" || (m.liveMarker() != nil && !slices.ContainsFunc(m.owners.entries, protects))
}

// fallbackReason says why applying body would not give the target, or is "".
func (m *objectMerge) fallbackReason(body *shape.Node) string {
	switch {
	case m.in.Part == StatusOnly && !m.in.StatusSubresource:
		// Our Apply entry for the object itself would lose all its other fields.
		return "the kind has no status subresource"
	case m.leavesObject() && m.owners.record != nil:
		return "it removes the record"
	case len(m.owners.adopted) > 0:
		return "it takes over another manager's fields"
	case len(m.in.GoneVersions) > 0:
		return "it repairs managedFields of a version that is no longer served"
	case m.onlyEditsValues():
		return ""
	case m.removes() && slices.ContainsFunc(m.owners.entries, m.isOurUpdateInOtherVersion):
		// That entry may own the field under another path, and the server would then keep it.
		return "an earlier merge was in another API version"
	}
	after, emptied := predictApply(body, m.live, m.owners.apply, m.ownedAfterApply(body))
	missed := diff(after, m.target)
	switch {
	case emptied != nil:
		return fmt.Sprintf("an apply cannot empty `%s`", objpath.Of(emptied))
	case len(missed) > 0:
		return fmt.Sprintf("an apply cannot settle `%s`", objpath.Of(missed[0].path))
	case m.givesFromUpdateEntry():
		return "it leaves fields to another manager"
	default:
		return ""
	}
}

// onlyEditsValues is the common case, in which an apply removes nothing and so needs no prediction.
func (m *objectMerge) onlyEditsValues() bool {
	needsMore := func(c change) bool { return valueOf(c.to) == nil || c.reordered }
	return m.dropped.Empty() && !m.hasResets && !slices.ContainsFunc(m.changes, needsMore)
}

// ownedAfterApply returns what managedFields own once body is applied.
func (m *objectMerge) ownedAfterApply(body *shape.Node) *fieldpath.Set {
	// The name keeps metadata from being removed, as a record or a marker keeps the annotations.
	bookkeeping := fieldpath.NewSet(fieldPath("metadata", "name"))
	if m.owners.record != nil || m.appliesMarker() {
		bookkeeping.Insert(annotationPath(m.recordKey))
	}
	otherEntries := fields.Union(m.owners.entries, func(e fields.Entry) bool { return !m.owners.isOurApply(e) })
	// An entry in another API version may own a moved field, under a path that the model cannot see.
	return fields.Join(fields.Join(otherEntries, m.versions.found), fields.Of(body)).Union(bookkeeping)
}

// givesFromUpdateEntry reports whether the write must edit an entry that an apply leaves alone.
func (m *objectMerge) givesFromUpdateEntry() bool {
	return slices.ContainsFunc(m.gifts(), func(gift claim) bool {
		return !gift.set.Intersection(fields.Union(m.owners.entries, m.owners.isOurUpdate)).Empty()
	})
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
