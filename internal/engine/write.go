package engine

import (
	"fmt"
	"maps"
	"slices"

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

// request returns the request that gives the target. It repairs the managedFields entries of
// goneVersions, which break server-side apply and make any other write wipe all entries.
func (o *merged) request(goneVersions []string) (Request, error) {
	if o.live == nil {
		return o.create()
	}
	detour := ""
	if o.in.Strategy == SSA {
		body := o.sent
		if !o.leaves() {
			body = extract(o.target, o.sent, fields.Top(fields.Within(o.owners.apply, o.pinned)))
		}
		if detour = o.detour(body, goneVersions); detour == "" {
			return o.apply(body)
		}
	}
	w, err := o.rewrite(goneVersions)
	w.FallbackReason = detour
	return w, err
}

func (o *merged) create() (Request, error) {
	if o.in.Strategy == SSA {
		// No object has this version, so the apply creates one or fails with a conflict.
		return Request{Method: Apply, Body: jsonval.With(o.withMarker(dress(o.target, o.in.Desired)), "1", "metadata", "resourceVersion")}, nil
	}
	body, err := o.Object()
	return Request{Method: Create, Body: body}, err
}

func (o *merged) apply(content *shape.Node) (w Request, err error) {
	w = Request{Method: Apply, Body: dress(content, o.in.Live, preconditions...)}
	// An apply that left out a marker which we own would remove it.
	ownsMarker := fields.Union(o.owners.entries, o.owners.isOurApply).Has(markerPath)
	if o.in.Part != StatusOnly && (o.in.Marker.Key != "" || ownsMarker) {
		w.Body = o.withMarker(w.Body)
	}
	if o.owners.record != nil {
		w.Body, err = o.withRecord(w.Body)
	}
	return w, err
}

// detour says why applying body would not give the target, or is "".
func (o *merged) detour(body *shape.Node, goneVersions []string) string {
	switch {
	case o.in.Part == StatusOnly && !o.in.StatusSubresource:
		// Our apply entry for the object itself would lose all its other fields.
		return "the kind has no status subresource"
	case o.leaves() && o.owners.record != nil:
		return "it removes the record"
	case len(o.owners.adopted) > 0:
		return "it takes over another manager's fields"
	case len(goneVersions) > 0:
		return "it repairs managedFields of a version that is no longer served"
	case o.onlyEditsValues():
		return ""
	}
	s := o.scope()
	s.before = fields.Top(o.owners.apply)
	s.others = fields.Top(fields.Union(o.owners.entries, func(e fields.Entry) bool { return !o.owners.isOurApply(e) }))
	m := merger{asServer: true}
	missed := diff(m.object(body, o.live, s), o.target)
	switch {
	case m.emptied != nil:
		return fmt.Sprintf("an apply cannot empty `%s`", objpath.Of(m.emptied))
	case len(missed) > 0:
		return fmt.Sprintf("an apply cannot settle `%s`", objpath.Of(missed[0].path))
	default:
		return ""
	}
}

// onlyEditsValues is the common case, in which an apply removes nothing and so needs no foretelling.
func (o *merged) onlyEditsValues() bool {
	removes := func(c change) bool { return c.to == nil || c.to.Value == nil || c.reordered }
	return o.pinned.Empty() && !slices.ContainsFunc(o.changes, removes) && o.owners.apply.Difference(o.sentFields).Empty()
}

// rewrite returns the patch or full update that makes the live object's content the target.
func (o *merged) rewrite(goneVersions []string) (Request, error) {
	managed, err := o.owners.rewritten(jsonval.String(o.in.Live, "apiVersion"), goneVersions, o.leaves())
	if err != nil {
		return Request{}, err
	}
	to, err := o.Object()
	if err != nil {
		return Request{}, err
	}
	w := Request{Method: Update, Body: to, Rebuilds: true}
	if o.in.Strategy != Replace {
		if patch := jsonval.NewPatch(o.in.Live, to); !patch.NeedsNull {
			w = Request{Method: Patch, Body: patch.Body, Rebuilds: patch.Rebuilds}
		}
	}
	meta := withPreconditions(jsonval.Map(w.Body, "metadata"), o.in.Live)
	if managed != nil && !o.goesToStatusSubresource() {
		meta["managedFields"] = managed
	}
	w.Body["metadata"] = meta
	return w, nil
}

func (o *merged) goesToStatusSubresource() bool {
	return o.in.Part == StatusOnly && o.in.StatusSubresource
}

// withMarker adds the set's marker. A call that has none leaves the live one as it is.
func (o *merged) withMarker(obj map[string]any) map[string]any {
	if o.in.Marker.Key != "" {
		return jsonval.With(obj, o.in.Marker.Value, "metadata", "annotations", o.in.Marker.Key)
	}
	if live := jsonval.Get(o.in.Live, "metadata", "annotations", fields.MarkerKey); live != nil {
		return jsonval.With(obj, live, "metadata", "annotations", fields.MarkerKey)
	}
	return obj
}

func (o *merged) withRecord(obj map[string]any) (map[string]any, error) {
	if o.applied == nil || o.leaves() {
		return obj, nil
	}
	// The same set may compress to other bytes under another Go release.
	record := jsonval.String(o.in.Live, "metadata", "annotations", o.recordKey)
	if o.owners.record == nil || !o.owners.record.Equals(o.applied) {
		var err error
		if record, err = fields.EncodeRecord(o.applied); err != nil {
			return nil, err
		}
	}
	return jsonval.With(obj, record, "metadata", "annotations", o.recordKey), nil
}

// extract returns the parts of the target that are sent or in held. Leaving a pinned field out of
// an apply would remove it if we hold it.
func extract(target, sent *shape.Node, held fields.Cursor) *shape.Node {
	if !held.Below() && sent != nil {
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
		if s, h := sents.Child(child.ID), held.Child(child.Step); s != nil || h.Any() || sent == nil && target.IsKey(child) {
			out.Add(child, extract(child, s, h).Value)
		}
	}
	return &shape.Node{Type: target.Type, Value: out.Value()}
}

// Object returns the target as a whole object, with the record that a merge gives it.
func (o *merged) Object() (map[string]any, error) {
	if o.live == nil {
		return o.withRecord(o.withMarker(dress(o.target, o.in.Desired)))
	}
	if o.in.Part == StatusOnly {
		obj := jsonval.Without(o.in.Live, "status")
		maps.Copy(obj, o.target.Value.(map[string]any))
		return obj, nil
	}
	obj := o.withMarker(dress(o.target, o.in.Live, kinds.ServerMetadata...))
	if status, exists := o.in.Live["status"]; exists {
		obj["status"] = status
	}
	return o.withRecord(obj)
}
