package engine

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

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
}

// next returns the part as seen from one level further down.
func (p atomicPart) next() atomicPart { return atomicPart{p.steps[1:], p.onlyIfPresent} }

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
	for _, part := range value.parts {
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
	counterpart := pairAlike(step, want, have)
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

// pairAlike is pairItems by name. Items without one pair in order, unless another field tells them apart
// better. Otherwise dropping an item would hand its kept value, such as a password, to the next.
func pairAlike(step objpath.Step, want, have []any) map[int]int {
	best := pairItems(step, want, have, "name")
	type text struct{ field, value string }
	counts, candidates := map[text]int{}, sets.New[string]()
	for _, item := range have {
		values, _ := item.(map[string]any)
		for field := range values {
			if value := jsonval.String(values, field); value != "" {
				counts[text{field, value}]++
				candidates.Insert(field)
			}
		}
	}
	if candidates.Has("name") {
		return best
	}
	// likeness counts the texts that a pair shares, and that no other live item has.
	likeness := func(pairs map[int]int) (shared int) {
		for i, j := range pairs {
			wanted, _ := want[i].(map[string]any)
			live, _ := have[j].(map[string]any)
			for field := range wanted {
				if value := jsonval.String(wanted, field); value == live[field] && counts[text{field, value}] == 1 {
					shared++
				}
			}
		}
		return shared
	}
	for _, field := range sets.List(candidates) {
		if pairs := pairItems(step, want, have, field); likeness(pairs) > likeness(best) {
			best = pairs
		}
	}
	return best
}
