package engine

import (
	"maps"
	"slices"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// graftInto copies the ignored parts of a live atomic value into the desired object. It is true if
// the value is better left alone as a whole.
func (o *merged) graftInto(p place, g grafter) (pin bool) {
	holds := o.owners.holds(p.path)
	if p.want == nil && !holds && o.in.Strategy != Replace {
		return false
	}
	n := either(p.want, p.have)
	grafted := g.graft(p.rest, valueOf(p.want), valueOf(p.have))
	switch {
	case p.want == nil && jsonval.IsZero(grafted):
		return false
	case p.have == nil && jsonval.IsZero(grafted) && !jsonval.IsZero(p.want.Value), p.parent == nil:
		return true
	case n.IsItem():
		item, _ := n.Value.(map[string]any)
		if fields, isMap := grafted.(map[string]any); isMap && p.want != nil {
			clear(item)
			maps.Copy(item, fields)
		}
	default:
		p.parent.Value.(map[string]any)[n.ID] = grafted
	}
	// With nothing else to change, a write would only take the value back from whoever edited it.
	return p.have != nil && !holds && n.Type.Equivalent(grafted, p.have.Value)
}

func valueOf(n *shape.Node) any {
	if n == nil {
		return nil
	}
	return n.Value
}

// grafter copies parts of one atomic value into another.
type grafter struct {
	// fillsGaps keeps a desired part that the live value lacks.
	fillsGaps bool
}

// graft returns an atomic value with the parts that the steps name as they are in have.
// It changes neither value.
func (g grafter) graft(steps []objpath.Step, want, have any) any {
	wantItems, wantIsList := want.([]any)
	if haveItems, haveIsList := have.([]any); wantIsList || want == nil && haveIsList {
		return g.graftItems(steps, wantItems, haveItems)
	}
	wantFields, wantIsMap := want.(map[string]any)
	haveFields, haveIsMap := have.(map[string]any)
	if wantIsMap || want == nil && haveIsMap {
		return g.graftFields(steps, wantFields, haveFields)
	}
	return want
}

func (g grafter) graftFields(steps []objpath.Step, want, have map[string]any) map[string]any {
	var names []string
	switch steps[0].Kind {
	case objpath.Field:
		names = []string{steps[0].Name}
	case objpath.All:
		names = slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(have))
	default:
	}
	out := jsonval.Without(want)
	for _, name := range names {
		v, exists := have[name]
		if !exists && g.fillsGaps {
			continue
		}
		if len(steps) > 1 {
			v = g.graft(steps[1:], want[name], v)
			_, exists = want[name]
			_, wasSet := have[name]
			exists = !jsonval.IsZero(v) || exists && (wasSet || jsonval.IsZero(want[name]))
		}
		if delete(out, name); exists {
			out[name] = v
		}
	}
	return out
}

func (g grafter) graftItems(steps []objpath.Step, want, have []any) []any {
	step, isLast := steps[0], len(steps) == 1
	counterpart := pairItems(step, want, have, "name")
	out := make([]any, 0, len(want))
	paired := make([]bool, len(have))
	for i, item := range want {
		j, found := counterpart[i]
		switch {
		case !step.Matches(i, item), !found && (!isLast || g.fillsGaps):
			out = append(out, item)
		case found && isLast:
			out, paired[j] = append(out, have[j]), true
		case found:
			out = append(out, g.graft(steps[1:], item, have[j]))
		}
	}
	for j, item := range have {
		if isLast && !paired[j] && step.Matches(j, item) {
			out = slices.Insert(out, min(j, len(out)), item)
		}
	}
	return out
}

// pairItems maps the selected items of an atomic list to their live counterparts. Such a list has
// no key, so items pair by the named fields if they have them, and else in order.
func pairItems(step objpath.Step, want, have []any, by ...string) map[int]int {
	name := func(item any) (id string) {
		fields, _ := item.(map[string]any)
		if step.Kind == objpath.Index {
			return ""
		}
		for _, field := range by {
			id += jsonval.String(fields, field) + "\x00"
		}
		return id
	}
	waiting := map[string][]int{}
	for j, item := range have {
		if step.Matches(j, item) {
			waiting[name(item)] = append(waiting[name(item)], j)
		}
	}
	counterpart := map[int]int{}
	for i, item := range want {
		if queue := waiting[name(item)]; len(queue) > 0 && step.Matches(i, item) {
			counterpart[i], waiting[name(item)] = queue[0], queue[1:]
		}
	}
	return counterpart
}
