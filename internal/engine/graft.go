package engine

import (
	"maps"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// graft is an atomic value, and the parts of it that keep their live value.
type graft struct {
	at    place
	parts []atomicPart
}

// atomicPart is a path inside an atomic value.
type atomicPart struct {
	steps []objpath.Step
	// onlyIfPresent lets the desired part stand where the live value has none.
	onlyIfPresent bool
}

func (p atomicPart) next() atomicPart { return atomicPart{p.steps[1:], p.onlyIfPresent} }

// graftInto copies the parts from the live value into the desired object, in place. It is true if the
// value is better pinned as a whole.
func (m *objectMerge) graftInto(g *graft) (pin bool) {
	want, have, isOurs := g.at.want, g.at.have, m.owners.owns(g.at.path)
	if want == nil && !isOurs && m.in.Strategy != Replace {
		// The value stays anyway.
		return false
	}
	wasEmpty := jsonval.IsZero(valueOf(want))
	// The desired value comes to share parts with the live one, and is edited further.
	live := jsonval.Copy(map[string]any{"": valueOf(have)})[""]
	grafted := valueOf(want)
	for _, part := range g.parts {
		grafted = part.copyInto(grafted, live)
	}

	n, isEmpty := either(want, have), jsonval.IsZero(grafted)
	switch {
	case want == nil && isEmpty:
		// Nothing of the dropped value is to stay.
		return false
	case have == nil && isEmpty && !wasEmpty:
		// All that is desired of it is to stay absent.
		return true
	case g.at.parent == nil:
		// The desired object has no place for it.
		return true
	case !n.IsItem():
		// An item is a map, which was edited where it stands.
		fieldsOf(g.at.parent)[n.ID] = grafted
	}
	// With nothing else to change, a write would only take the value back from whoever edited it.
	return have != nil && !isOurs && n.Type.Equivalent(grafted, have.Value)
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
	step, namesItems := p.steps[0], len(p.steps) == 1
	counterpart := pairItems(step, want, have, "name")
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

// pairItems maps the selected items of an atomic list to their live counterparts. Such a list has
// no key, so items pair by the named fields if they have them, and else in order.
func pairItems(step objpath.Step, want, have []any, by ...string) map[int]int {
	identify := func(item any) (id string) {
		if values, isMap := item.(map[string]any); isMap && step.Kind != objpath.Index {
			for _, field := range by {
				id += jsonval.String(values, field) + "\x00"
			}
		}
		return id
	}
	waiting := map[string][]int{}
	for j, item := range have {
		if step.Matches(j, item) {
			waiting[identify(item)] = append(waiting[identify(item)], j)
		}
	}
	counterpart := map[int]int{}
	for i, item := range want {
		if !step.Matches(i, item) {
			continue
		}
		if id := identify(item); len(waiting[id]) > 0 {
			counterpart[i], waiting[id] = waiting[id][0], waiting[id][1:]
		}
	}
	return counterpart
}
