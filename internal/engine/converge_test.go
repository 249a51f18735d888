package engine_test

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/shape"
)

// This file has the steps of a story that use the engine.

// option sets a part of the engine's input.
type option func(*engine.Input)

func by(manager string) option { return func(in *engine.Input) { in.Manager = manager } }

func under(strategy engine.Strategy) option { return func(in *engine.Input) { in.Strategy = strategy } }

func adopting(managers ...string) option { return func(in *engine.Input) { in.Adopt = managers } }

func ignoring(paths ...string) option {
	return func(in *engine.Input) { in.Ignore = storedPaths(in, paths) }
}

func settingIfAbsent(paths ...string) option {
	return func(in *engine.Input) { in.SetIfAbsent = storedPaths(in, paths) }
}

func storedPaths(in *engine.Input, texts []string) (paths []objpath.Path) {
	for _, text := range texts {
		paths = append(paths, objpath.MustParse(text))
	}
	return engine.StoredPaths(in.Kind, paths, func() map[string]any { return in.Desired })
}

func yieldingTo(managers ...string) option {
	return func(in *engine.Input) { in.Yields = func(m string) bool { return slices.Contains(managers, m) } }
}

func failing(in *engine.Input)    { in.Fails = func(string) bool { return true } }
func someFields(in *engine.Input) { in.Part = engine.SomeFields }
func noFields(in *engine.Input)   { in.Part = engine.NoFields }
func statusOnly(in *engine.Input) { in.Part, in.StatusSubresource = engine.StatusOnly, true }

// input reads the live object, and prepares the desired one as a caller of the engine does.
func (s *story) input(text string, options ...option) engine.Input {
	s.t.Helper()
	desired := s.manifest(text)
	in := engine.Input{
		Type: s.typeOf(desired), Kind: wrap(desired).GroupVersionKind().GroupKind(),
		Desired: desired, Live: s.liveAs(desired), Strategy: s.strategy, Manager: us,
	}
	for _, set := range options {
		set(&in)
	}
	if in.Part != engine.WholeObject {
		desired = s.fragment(text)
	}
	if in.Part != engine.StatusOnly {
		require.NoError(s.t, engine.Normalize(in.Kind, desired))
	}
	var fault *shape.Fault
	in.Desired, _, fault = in.Type.Clean(desired, shape.KeepDuplicates)
	require.Nil(s.t, fault)
	return in
}

// plan computes, and checks that the engine has changed nothing that it was given.
func (s *story) plan(text string, options ...option) *engine.Plan {
	s.t.Helper()
	return s.compute(s.input(text, options...))
}

func (s *story) compute(in engine.Input) *engine.Plan {
	s.t.Helper()
	given := object{"desired": in.Desired, "live": in.Live}
	before := jsonval.Copy(given)
	plan, err := engine.Compute(in)
	require.NoError(s.t, err)
	require.True(s.t, jsonval.Equal(before, given), "the input was changed")
	s.requireMergeAgrees(in)
	return plan
}

// outcome is what came of one call.
type outcome struct {
	*engine.Plan
	wrote  bool
	review engine.Review
}

func (o outcome) warnings() string {
	return strings.Join(slices.Concat(o.Warnings, o.review.Warnings), "\n")
}

func (o outcome) changedPaths() (paths []string) {
	for _, change := range o.review.Changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// write converges the object, requires a write, and requires that a repeat needs none.
func (s *story) write(text string, options ...option) outcome {
	s.t.Helper()
	first := s.converge(text, options...)
	require.True(s.t, first.wrote, "nothing was written")
	s.unchanged(text, options...)
	return first
}

// conflicts returns, as "path manager", what a write under the policy Fail would take from others.
func (s *story) conflicts(text string, options ...option) (found []string) {
	s.t.Helper()
	for _, c := range s.plan(text, append(options, failing)...).Conflicts {
		found = append(found, c.Path+" "+c.Manager)
	}
	return found
}

// unchanged converges the object, and requires that nothing is written.
func (s *story) unchanged(text string, options ...option) outcome {
	s.t.Helper()
	o := s.converge(text, options...)
	require.False(s.t, o.wrote, "it wrote %v for %+v", o.Request.Body, o.Changes)
	return o
}

func (s *story) converge(text string, options ...option) outcome {
	s.t.Helper()
	in := s.input(text, options...)
	plan := s.compute(in)
	if len(plan.EarlierVersions) > 0 {
		in.LiveIn = map[string]object{}
		for _, version := range plan.EarlierVersions {
			in.LiveIn[version] = s.liveAs(jsonval.With(s.start, version, "apiVersion"))
		}
		plan = s.compute(in)
	}
	if plan.HandOver != nil {
		reply, err := s.send(in, *plan.HandOver, nil)
		require.NoError(s.t, err)
		in.Live = reply
		plan = s.compute(in)
	}
	require.Empty(s.t, plan.Conflicts)
	require.Empty(s.t, plan.Immutable)
	if plan.Verdict == engine.Same {
		return outcome{Plan: plan}
	}
	var subresource []string
	if in.Part == engine.StatusOnly && in.StatusSubresource {
		subresource = []string{"status"}
	}
	if plan.Verdict == engine.Unsure || plan.OnlyOwnValuesDiffer {
		reply, err := s.send(in, plan.Request, []string{metav1.DryRunAll}, subresource...)
		require.NoError(s.t, err)
		if review := plan.Review(reply); !review.Alters {
			return outcome{Plan: plan, review: review}
		}
	}
	reply, err := s.send(in, plan.Request, nil, subresource...)
	require.NoError(s.t, err)
	return outcome{Plan: plan, wrote: true, review: plan.Review(reply)}
}

func (s *story) send(in engine.Input, request engine.Request, dryRun []string, subresource ...string) (object, error) {
	ctx, endpoint := s.t.Context(), s.endpoint(in.Desired)
	body, err := json.Marshal(request.Body)
	require.NoError(s.t, err)
	patchOptions := metav1.PatchOptions{FieldManager: in.Manager, DryRun: dryRun}
	var reply *unstructured.Unstructured
	switch request.Method {
	case engine.Create:
		reply, err = endpoint.Create(ctx, wrap(request.Body), metav1.CreateOptions{FieldManager: in.Manager, DryRun: dryRun})
	case engine.Update:
		reply, err = endpoint.Update(ctx, wrap(request.Body), metav1.UpdateOptions{FieldManager: in.Manager, DryRun: dryRun}, subresource...)
	case engine.Patch:
		reply, err = endpoint.Patch(ctx, s.name(), types.MergePatchType, body, patchOptions, subresource...)
	case engine.Apply:
		force := true
		patchOptions.Force = &force
		reply, err = endpoint.Patch(ctx, s.name(), types.ApplyPatchType, body, patchOptions, subresource...)
	}
	if err != nil {
		return nil, err
	}
	return reply.Object, nil
}
