package shape

import "maps"

// CorrectedBy corrects t by what [Learn] found in an object's managedFields. A list or map that t calls
// atomic is not atomic if they show owners for its parts. It returns t itself if the two agree.
//
// A published schema lags behind its CRD, and a cached one never catches up. Taking a keyed list as
// atomic would remove other managers' items. The opposite mistake only keeps an item for longer.
func (t *Type) CorrectedBy(learned *Type) *Type {
	switch {
	case t == unknown:
		return learned
	case t.Kind == List && learned.Kind == List:
		return t.listCorrectedBy(learned)
	case t.Kind == Map && learned.Kind != List:
		return t.mapCorrectedBy(learned)
	default:
		return t
	}
}

func (t *Type) listCorrectedBy(learned *Type) *Type {
	corrected := *t
	if t.Atomic {
		corrected.Atomic, corrected.Keys = false, learned.Keys
	}
	if learned.Elem != unknown {
		corrected.Elem = t.Item().CorrectedBy(learned.Elem)
	}
	if !t.Atomic && corrected.Elem == t.Elem {
		return t
	}
	return &corrected
}

func (t *Type) mapCorrectedBy(learned *Type) *Type {
	changed := map[string]*Type{}
	for name, field := range learned.Fields {
		if !field.Guessed {
			// The fields that every kind has were not learned from the object.
			continue
		}
		if corrected := t.Field(name).CorrectedBy(field); corrected != t.Field(name) {
			changed[name] = corrected
		}
	}
	if len(changed) == 0 && !t.Atomic {
		return t
	}
	// Learn has a type only for a value with owned parts, so an atomic map is no longer one.
	corrected := *t
	corrected.Atomic, corrected.Fields = false, map[string]*Type{}
	maps.Copy(corrected.Fields, t.Fields)
	maps.Copy(corrected.Fields, changed)
	return &corrected
}
