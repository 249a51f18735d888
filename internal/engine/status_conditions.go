package engine

import (
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// keepTransitionTimes returns a desired value in which each condition whose status has not changed
// has its live lastTransitionTime. A caller that stamps the time on every pass would loop otherwise.
// Conditions may be at any depth, as in a Gateway's listeners.
func keepTransitionTimes(t *shape.Type, want, have any) any {
	switch want := want.(type) {
	case map[string]any:
		haveFields, _ := have.(map[string]any)
		out := make(map[string]any, len(want))
		for name, v := range want {
			out[name] = keepTransitionTimes(t.Field(name), v, haveFields[name])
		}
		if isSameCondition(want, haveFields) && haveFields["lastTransitionTime"] != nil {
			out["lastTransitionTime"] = haveFields["lastTransitionTime"]
		}
		return out
	case []any:
		haveItems, _ := have.([]any)
		out := make([]any, len(want))
		for i, counterpart := range liveCounterparts(t, want, haveItems) {
			out[i] = keepTransitionTimes(t.Item(), want[i], counterpart)
		}
		return out
	default:
		return want
	}
}

func isSameCondition(want, have map[string]any) bool {
	same := func(name string) bool { return want[name] != nil && jsonval.Equal(want[name], have[name]) }
	return same("type") && same("status")
}

// liveCounterparts returns, for each desired item, the live item with its key, or nil. In a list
// without keys, items pair by their type and name, and otherwise in order.
func liveCounterparts(t *shape.Type, want, have []any) []any {
	counterparts := make([]any, len(want))
	wants, wantIsKeyed := (&shape.Node{Type: t, Value: want}).Open()
	haves, haveIsKeyed := (&shape.Node{Type: t, Value: have}).Open()
	if wantIsKeyed && haveIsKeyed {
		for i := range wants.Children {
			counterparts[i] = valueOf(haves.Child(wants.Children[i].ID))
		}
		return counterparts
	}
	for i, j := range pairItems(objpath.Step{Kind: objpath.All}, want, have, "type", "name") {
		counterparts[i] = have[j]
	}
	return counterparts
}
