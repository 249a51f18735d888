package engine

import (
	"strings"

	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

// mergeKeepingReplicas is mergeObject that also keeps a replica count inside an atomic struct. The walk
// takes such a struct as one value, so the live count is added to the desired object.
func mergeKeepingReplicas(in Input) (*objectMerge, error) {
	m, err := mergeObject(in)
	if err != nil || in.Replicas == nil || m.live == nil || !m.removes() {
		return m, err
	}
	count := jsonval.Get(in.Live, in.Replicas...)
	if target, _ := m.targetObject(); count == nil || jsonval.Get(target, in.Replicas...) != nil {
		return m, nil
	}
	in.Desired = jsonval.With(in.Desired, count, in.Replicas...)
	return mergeObject(in)
}

// ScaledField returns the field that a write to /scale has set, which is all that its entry in
// managedFields owns.
func ScaledField(live map[string]any) (path []string) {
	for _, item := range fields.Raw(live) {
		entry, _ := item.(map[string]any)
		if entry["subresource"] != "scale" || entry["apiVersion"] != live["apiVersion"] {
			continue
		}
		for owned := jsonval.Map(entry, "fieldsV1"); len(owned) == 1; {
			for key := range owned {
				path, owned = append(path, strings.TrimPrefix(key, "f:")), jsonval.Map(owned, key)
			}
		}
		return path
	}
	return nil
}

// MayRemoveReplicas reports whether the target lacks what could be a custom kind's replica count.
func (p *Plan) MayRemoveReplicas() bool {
	return p.Removes && lacksInteger(p.Target()["spec"], p.merge.in.Live["spec"])
}

// lacksInteger reports whether the target lacks an integer that the live value has outside any list.
func lacksInteger(target, live any) bool {
	if _, isInteger := live.(int64); isInteger {
		return target == nil
	}
	targetFields, _ := target.(map[string]any)
	liveFields, _ := live.(map[string]any)
	for name, value := range liveFields {
		if lacksInteger(targetFields[name], value) {
			return true
		}
	}
	return false
}
