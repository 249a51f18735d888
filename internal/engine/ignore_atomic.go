package engine

import (
	"maps"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// An atomic map or list is owned and written as one value, so a part of it cannot be pinned. To ignore
// such a part, we copy it from the live object into the desired one.

// partlyIgnored is an atomic value, and the parts of it that keep their live value.
type partlyIgnored struct {
	at    place
	parts []atomicPart
}

// atomicPart is a path inside an atomic value.
type atomicPart struct {
	steps []objpath.Step
	// onlyIfPresent is true for a SetIfAbsent path: the desired part is kept if the live value lacks it.
	onlyIfPresent bool
	// keptNames are those of the fields that any part of the same value ends in.
	keptNames []string
}

// next returns the part as seen from one level further down.
func (p atomicPart) next() atomicPart {
	p.steps = p.steps[1:]
	return p
}

func keptNamesOf(parts ...atomicPart) (names []string) {
	for _, part := range parts {
		for _, step := range slices.Backward(part.steps) {
			if step.Kind == objpath.Field {
				names = append(names, step.Name)
				break
			}
		}
	}
	return names
}

// copyIgnoredParts copies the ignored parts from the live value into the desired object, in place. It
// reports whether the whole value should be pinned.
func (m *objectMerge) copyIgnoredParts(value *partlyIgnored) (pin bool) {
	want, have, isOurs := value.at.want, value.at.have, m.owners.owns(value.at.path)
	if want == nil && !isOurs && m.in.Strategy != Replace {
		// We neither want the value nor prune it, so it stays anyway.
		return false
	}
	wasEmpty := jsonval.IsZero(valueOf(want))
	// A later part may edit what an earlier one copied, and the live object must not change.
	live := jsonval.CopyValue(valueOf(have))
	combined := valueOf(want)
	keptNames := keptNamesOf(value.parts...)
	for _, part := range value.parts {
		part.keptNames = keptNames
		combined = part.copyInto(combined, live)
	}

	n, isEmpty := either(want, have), jsonval.IsZero(combined)
	switch {
	case want == nil && isEmpty:
		// We dropped the value, and it has no ignored part to keep.
		return false
	case have == nil && isEmpty && !wasEmpty:
		// Every desired part is ignored and absent, so the whole value stays absent.
		return true
	case value.at.parent == nil:
		// The desired object lacks the map that would contain it.
		return true
	case !n.IsItem():
		// A list item needs no assignment. It is a map, which copyInto has edited in place.
		fieldsOf(value.at.parent)[n.ID] = combined
	}
	// With nothing else to change, a write would only take the value back from whoever edited it.
	return have != nil && !isOurs && n.Type.Equivalent(combined, have.Value)
}

// copyInto returns want with the part as it is in have. It may edit want.
func (p atomicPart) copyInto(want, have any) any {
	wantItems, wantIsList := want.([]any)
	haveItems, haveIsList := have.([]any)
	wantFields, wantIsMap := want.(map[string]any)
	haveFields, haveIsMap := have.(map[string]any)
	switch {
	case wantIsList, want == nil && haveIsList:
		return p.copyItems(wantItems, haveItems)
	case wantIsMap:
		return p.copyFields(wantFields, haveFields)
	case want == nil && haveIsMap:
		return p.copyFields(map[string]any{}, haveFields)
	default:
		return want
	}
}

func (p atomicPart) copyFields(want, have map[string]any) map[string]any {
	var names []string
	switch step := p.steps[0]; step.Kind {
	case objpath.Field:
		names = []string{step.Name}
	case objpath.All:
		names = slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(have))
	default:
	}
	for _, name := range names {
		value, isLive := have[name]
		if !isLive && p.onlyIfPresent {
			continue
		}
		stays := isLive
		if len(p.steps) > 1 {
			desired, isDesired := want[name]
			// An empty map or list stays only if it is desired, and not if we alone made it empty.
			mayBeEmpty := isDesired && (isLive || jsonval.IsZero(desired))
			value = p.next().copyInto(desired, value)
			stays = mayBeEmpty || !jsonval.IsZero(value)
		}
		if stays {
			want[name] = value
		} else {
			delete(want, name)
		}
	}
	return want
}

func (p atomicPart) copyItems(want, have []any) []any {
	// namesItems is true if the path ends at the items, and false if it goes on to their fields.
	step, namesItems := p.steps[0], len(p.steps) == 1
	counterpart := p.pairItems(want, have)
	out := make([]any, 0, len(want))
	paired := make([]bool, len(have))
	for i, item := range want {
		j, isLive := counterpart[i]
		switch {
		case isLive && namesItems:
			out, paired[j] = append(out, have[j]), true
		case isLive:
			out = append(out, p.next().copyInto(item, have[j]))
		case step.Matches(i, item) && namesItems && !p.onlyIfPresent:
			// An ignored item stays absent.
		default:
			out = append(out, item)
		}
	}
	for j, item := range have {
		if namesItems && !paired[j] && step.Matches(j, item) {
			out = slices.Insert(out, min(j, len(out)), item)
		}
	}
	return out
}
