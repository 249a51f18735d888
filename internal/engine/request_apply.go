package engine

import (
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// applyBody returns the content to apply. It has the live values of the pinned fields that we own,
// because leaving those out would remove them.
func (m *objectMerge) applyBody() *shape.Node {
	if m.leavesObject() {
		return m.sent
	}
	return extract(m.target, m.sent, fields.Top(fields.Within(m.owners.apply, m.pinned)))
}

// extract returns the parts of the target that are in sent or in owned, with the keys of their list items.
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
	for _, k := range m.appliedMarks() {
		request.Body = k.addTo(request.Body)
	}
	if m.appliesRecord() {
		request.Body, err = m.withRecord(request.Body)
	}
	return request, err
}

// appliesRecord reports whether an apply must carry the record.
func (m *objectMerge) appliesRecord() bool { return m.owners.record != nil || m.sendsEmptyList }

// appliedMarks returns those that an apply must carry. Leaving out a live one could remove it, unless
// another entry owns it.
func (m *objectMerge) appliedMarks() (applied []mark) {
	if m.in.Part == StatusOnly || m.leavesObject() {
		return nil
	}
	for _, k := range m.marks() {
		ownsIt := func(e fields.Entry) bool { return !m.owners.isOurApply(e) && e.Set.Has(k.path()) }
		if k.wanted != "" || (k.live != nil && !slices.ContainsFunc(m.owners.entries, ownsIt)) {
			applied = append(applied, k)
		}
	}
	return applied
}

// fallbackReason says why applying body would not give the target, or is "".
func (m *objectMerge) fallbackReason(body *shape.Node) string {
	switch {
	case m.in.Part == StatusOnly && !m.in.StatusSubresource:
		// Our Apply entry for the object itself would lose all its other fields.
		return "the kind has no status subresource"
	case m.in.Part != StatusOnly && fields.Top(m.owners.apply).Field("status").Any():
		return "an apply would remove the status that this manager once applied"
	case m.leavesObject() && m.owners.record != nil:
		return "it removes the record"
	case m.owners.adopts():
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
		return fmt.Sprintf("an apply cannot give the desired `%s`", objpath.Of(missed[0].path))
	case m.transfersFromUpdateEntry():
		return "it leaves fields to another manager"
	default:
		return ""
	}
}

// onlyEditsValues is the common case, in which an apply removes nothing and so needs no prediction.
func (m *objectMerge) onlyEditsValues() bool {
	removesOrReorders := func(c change) bool { return valueOf(c.to) == nil || c.reordered }
	return m.dropped.Empty() && !m.hasResets && !slices.ContainsFunc(m.changes, removesOrReorders)
}

// ownedAfterApply returns what managedFields own once body is applied.
func (m *objectMerge) ownedAfterApply(body *shape.Node) *fieldpath.Set {
	// body is only the content. The real request also has the name, which keeps metadata from being
	// removed, and may have a record or marks, which keep the annotations and the labels.
	bookkeeping := fieldpath.NewSet(fieldPath("metadata", "name"))
	if m.appliesRecord() {
		bookkeeping.Insert(annotationPath(m.recordKey))
	}
	for _, k := range m.appliedMarks() {
		bookkeeping.Insert(k.path())
	}
	otherEntries := fields.Union(m.owners.entries, func(e fields.Entry) bool { return !m.owners.isOurApply(e) })
	// An entry in another API version may own a moved field, under a path that the model cannot see.
	return fields.Join(fields.Join(otherEntries, m.versions.found), fields.Of(body)).Union(bookkeeping)
}

// transfersFromUpdateEntry reports whether the write hands fields of our Update entry to another
// manager. An apply cannot edit that entry.
func (m *objectMerge) transfersFromUpdateEntry() bool {
	return slices.ContainsFunc(m.transfers(), func(transfer ownedFields) bool {
		return !transfer.set.Intersection(fields.Union(m.owners.entries, m.owners.isOurUpdate)).Empty()
	})
}
