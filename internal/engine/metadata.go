package engine

import (
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// EditMetadata returns the merge patch that makes an edit to the live object's metadata, guarded by
// its uid and resourceVersion. edit gets a copy, without managedFields. Of the Input it reads Live
// and GoneVersions.
func EditMetadata(in Input, edit func(metadata map[string]any)) (request Request, changed bool) {
	before := jsonval.Without(jsonval.Map(in.Live, "metadata"), "managedFields")
	after := jsonval.Copy(before)
	edit(after)
	patch := jsonval.NewPatch(before, after)
	if len(patch.Body) == 0 {
		return Request{}, false
	}
	patch.Body = withPreconditions(patch.Body, in.Live)
	if managed := repairedManagedFields(in); managed != nil {
		patch.Body["managedFields"] = managed
	}
	return Request{Method: Patch, Body: map[string]any{"metadata": patch.Body}, Rebuilds: patch.Rebuilds}, true
}

// repairedManagedFields returns the live managedFields without the API versions that are gone, or nil
// if they can stay. Entries that we cannot read stay too. The server has stored them, so it can read them.
func repairedManagedFields(in Input) []any {
	if len(in.GoneVersions) == 0 {
		return nil
	}
	entries, err := fields.Entries(in.Live)
	if err != nil {
		return nil
	}
	managed, _ := fields.Encode(withServedVersions(entries, in))
	return managed
}
