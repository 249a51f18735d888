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
	// The server has stored these entries, so it can read them even if we cannot.
	if entries, err := fields.Entries(in.Live); err == nil && len(in.GoneVersions) > 0 {
		if managed, err := fields.Encode(withServedVersions(entries, in)); err == nil && managed != nil {
			patch.Body["managedFields"] = managed
		}
	}
	return Request{Method: Patch, Body: map[string]any{"metadata": patch.Body}, Rebuilds: patch.Rebuilds}, true
}
