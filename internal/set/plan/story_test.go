package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/inventory"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/set/plan"
)

// story is one pass on a server that nothing disturbs. It is for the rules that the model leaves out,
// because they depend on kinds and options, and not on the order of events.
type story struct {
	t       *testing.T
	want    plan.Want
	objects map[plan.Key]plan.Object
	// readErrors, writeErrors and listErrors are what the server answers.
	readErrors, writeErrors map[plan.Key]error
	listErrors              map[string]error
	// settle, unless nil, corrects the Progress of a member that was applied.
	settle func(plan.Key, *plan.Progress)
	// writes has those of the last pass, as in "delete Secret home/old".
	writes []string
}

var errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errInjected)

func ownerNamed(name string) *intent.Owner {
	return &intent.Owner{Identity: intent.Identity{Kind: parentKind, Namespace: home, Name: name}, UID: types.UID(name)}
}

func keyOf(owner *intent.Owner) plan.Key { return inventory.KeyOf(owner.Identity) }

// newStory has a parent, and no inventory yet.
func newStory(t *testing.T) *story {
	s := &story{t: t, objects: map[plan.Key]plan.Object{}, readErrors: map[plan.Key]error{}, writeErrors: map[plan.Key]error{}, listErrors: map[string]error{}}
	s.want = plan.Want{Name: plan.Name{Parent: ownerNamed("shop"), Namespace: home}, Managers: []string{manager}, AllowEmpty: true}
	s.add(s.want.Parent)
	return s
}

func (s *story) add(owner *intent.Owner) *intent.Owner {
	s.objects[keyOf(owner)] = plan.Object{Exists: true, UID: owner.UID, Generation: 1}
	return owner
}

func (s *story) edit(key plan.Key, change func(*plan.Object)) {
	o := s.objects[key]
	change(&o)
	s.objects[key] = o
}

func (s *story) inventory() plan.Key { return s.want.InventoryKey(manager) }

// manifest is a member's, as YAML without its name.
type manifest struct {
	key  plan.Key
	text string
}

func (m manifest) Manifest() (map[string]any, error) {
	obj := map[string]any{}
	text, err := yaml.YAMLToJSON([]byte("{" + m.text + "}"))
	if err == nil {
		err = utiljson.Unmarshal(text, &obj)
	}
	obj["metadata"] = map[string]any{"namespace": m.key.Namespace, "name": m.key.Name}
	return obj, err
}

func member(key plan.Key, text string) plan.Member {
	m := memberOf(key, 0)
	m.Desired = manifest{key, text}
	return m
}

func withDeletion(m plan.Member, change func(*inventory.Deletion)) plan.Member {
	change(&m.Deletion)
	return m
}

// installs is a pass that must leave nothing to do.
func (s *story) installs(members ...plan.Member) {
	s.t.Helper()
	finish, _ := s.pass(members...)
	require.True(s.t, finish.Done, "%+v", finish)
}

func (s *story) tearsDown() plan.Finish {
	s.want.Teardown, s.want.Explicit = true, true
	finish, _ := s.pass()
	return finish
}

func (s *story) pass(members ...plan.Member) (plan.Finish, *plan.View) {
	s.t.Helper()
	want := s.want
	want.Members, s.writes = members, nil
	if want.Parent != nil {
		want.Passed = s.objects[keyOf(want.Parent)]
	}
	require.Empty(s.t, want.Complete())
	view := plan.NewView(&want)
	for range maxSteps {
		switch step := plan.Next(&want, view).(type) {
		case plan.Read:
			for _, target := range step.Targets {
				view.Learn(target.Key, s.read(target.Key))
			}
		case plan.List:
			view.LearnList(step, s.list(step))
		case plan.Decide:
			for _, i := range step.Members {
				progress := plan.Progress{Phase: plan.Open, Source: plan.Server, Deletion: members[i].Deletion, IsDecided: true}
				if fact := s.read(members[i].Key); fact.Err != nil {
					progress = plan.Progress{Phase: plan.Settled, Source: fact.Source, Verdict: plan.Failure(fact.Err)}
				} else {
					progress.Live = &fact.Value
				}
				view.LearnProgress(i, progress)
			}
		case plan.Apply:
			for _, grant := range step {
				view.LearnProgress(grant.Member, s.apply(members[grant.Member], grant, view.Members[grant.Member]))
			}
		case plan.Changes:
			for _, change := range step {
				s.change(view, change)
			}
		case plan.Finish:
			return step, view
		}
	}
	require.FailNow(s.t, "the pass does not end")
	return plan.Finish{}, nil
}

func (s *story) read(key plan.Key) plan.Fact[plan.Object] {
	if err := s.readErrors[key]; err != nil {
		return factOfFailure[plan.Object](err)
	}
	o := s.objects[key]
	o.Namespace, o.Digest, o.Usage = key.Namespace, o.Inventory.Digest(), kinds.UsageOf(key.GroupKind(), o.Content)
	return plan.Fact[plan.Object]{Value: o, Source: plan.Server}
}

func (s *story) list(query plan.List) plan.Fact[[]plan.Object] {
	if err := s.listErrors[query.Resource]; err != nil {
		return factOfFailure[[]plan.Object](err)
	}
	fact := plan.Fact[[]plan.Object]{Source: plan.Server}
	for key, o := range s.objects {
		if o.Exists && isAskedFor(query, key) {
			fact.Value = append(fact.Value, s.read(key).Value)
		}
	}
	return fact
}

func (s *story) apply(m plan.Member, grant plan.Grant, progress plan.Progress) plan.Progress {
	progress.Phase, progress.Verdict = plan.Settled, grant.Refusal
	if err := s.writeErrors[m.Key]; err != nil && grant.Refusal.State == "" {
		progress.Verdict = plan.Failure(err)
	}
	if progress.State != "" {
		return progress
	}
	if !m.Paused {
		s.writes = append(s.writes, "apply "+m.String())
		s.edit(m.Key, func(o *plan.Object) {
			o.Exists, o.UID, o.Owners = true, types.UID(m.String()), ownersAfter(grant, o.Owners)
			o.Marker, _ = inventory.ReadMarker(grant.Marker, m.Key)
			o.Content, _ = m.Desired.Manifest()
		})
	}
	progress.State, progress.IsApplied, progress.LetsOthersGo, progress.IsOffered = plan.Ready, true, true, s.objects[m.Key].OfferedBy != ""
	if s.settle != nil {
		s.settle(m.Key, &progress)
	}
	return progress
}

func (s *story) change(view *plan.View, change plan.Change) {
	err := s.writeErrors[change.Key]
	if view.LearnChange(change, err); err != nil {
		return
	}
	verb := map[plan.Verb]string{plan.EditMetadata: "edit", plan.Store: "store", plan.Delete: "delete"}[change.Verb]
	s.objects[change.Key] = change.To
	if change.Verb == plan.Delete {
		delete(s.objects, change.Key)
		if change.Propagation == metav1.DeletePropagationForeground {
			verb = "delete in the foreground"
			change.To.Terminating, change.To.Finalizers = true, []string{metav1.FinalizerDeleteDependents}
			s.objects[change.Key] = change.To
		}
		view.Learn(change.Key, s.read(change.Key))
	}
	s.writes = append(s.writes, verb+" "+change.String())
}

// wrote lists the last pass's writes to other objects than the parent and the inventories.
func (s *story) wrote() []string {
	return slices.DeleteFunc(slices.Clone(s.writes), func(write string) bool {
		return strings.Contains(write, "/kconverge-") || strings.Contains(write, parentKind.Kind)
	})
}

// removed gives the state and the message of each former member.
func removed(finish plan.Finish) (lines []string) {
	for _, r := range finish.Removed {
		lines = append(lines, fmt.Sprintf("%s %s: %s", r.Name, r.State, r.Message))
	}
	return lines
}

func requireRemoved(t *testing.T, finish plan.Finish, patterns ...string) {
	t.Helper()
	lines := removed(finish)
	require.Len(t, lines, len(patterns))
	for i, pattern := range patterns {
		require.Regexp(t, pattern, lines[i])
	}
}
