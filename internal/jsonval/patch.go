package jsonval

// Patch is a JSON merge patch.
type Patch struct {
	Body map[string]any
	// Rebuilds is true if the patch overwrites or removes a list or map whole, and with it
	// whatever the caller did not see there.
	Rebuilds bool
	// NeedsNull is true if a null must be stored, which a merge patch reads as a removal.
	NeedsNull bool
}

// NewPatch returns the patch that turns from into to.
func NewPatch(from, to map[string]any) Patch {
	var p Patch
	p.Body = p.between(from, to)
	return p
}

func (p *Patch) between(from, to map[string]any) map[string]any {
	body := map[string]any{}
	for key, old := range from {
		if _, stays := to[key]; !stays {
			body[key] = nil
			p.Rebuilds = p.Rebuilds || HasChildren(old)
		}
	}
	for key, v := range to {
		old, had := from[key]
		if had && Equal(old, v) {
			continue
		}
		oldMap, wasMap := old.(map[string]any)
		if newMap, isMap := v.(map[string]any); wasMap && isMap {
			body[key] = p.between(oldMap, newMap)
			continue
		}
		body[key] = v
		p.Rebuilds = p.Rebuilds || HasChildren(old)
		p.NeedsNull = p.NeedsNull || Contains(v, func(v any) bool { return v == nil })
	}
	return body
}
