package engine

import (
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// EditMetadata returns the merge patch that makes an edit to the live object's metadata, guarded by
// its uid and resourceVersion. edit gets a copy, without managedFields. Of the Input it reads Live
// and GoneVersions. target is the edited object, or nil if the edit changes nothing.
func EditMetadata(in Input, edit func(metadata map[string]any)) (request Request, target map[string]any) {
	before := jsonval.Without(jsonval.Map(in.Live, "metadata"), "managedFields")
	after := jsonval.Copy(before)
	edit(after)
	patch := jsonval.NewPatch(before, after)
	if len(patch.Body) == 0 {
		return Request{}, nil
	}
	patch.Body = withPreconditions(patch.Body, in.Live)
	if managed := repairedManagedFields(in); managed != nil {
		patch.Body["managedFields"] = managed
	}
	target = jsonval.With(in.Live, after, "metadata")
	if managed := fields.Raw(in.Live); managed != nil {
		target = jsonval.With(target, managed, "metadata", "managedFields")
	}
	return Request{Method: Patch, Body: map[string]any{"metadata": patch.Body}, Rebuilds: patch.Rebuilds}, target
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
