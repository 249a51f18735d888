package scenarios

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/testenv/testfiles"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

// scenario is one story of testdata/scenarios, whose README describes the format.
type scenario struct {
	Name    string
	Object  string
	Under   []e2e.Strategy
	Settles *bool
	Steps   []step

	file string
}

type step struct {
	Apply, Plan, Create, SSA, Patch, Want json.RawMessage
	Delete                                bool
	Wait                                  float64

	By, Type, Subresource string
	Under                 e2e.Strategy
	Flags                 []string

	Action              reconcile.Action
	Strategy            annotations.Strategy
	Changes             []merge.Change
	Error, Warns, Hides []string
}

func TestScenarios(t *testing.T) {
	e2e.OnBoth(t, func(t *testing.T, c *e2e.Cluster) { tellAll(t, c, readScenarios(t)) })
}

func tellAll(t *testing.T, c *e2e.Cluster, scenarios []scenario) {
	// Each story ends with a wait, so they all run at once.
	var stories sync.WaitGroup
	defer stories.Wait()
	for _, s := range scenarios {
		for _, under := range s.Under {
			stories.Add(1)
			go func() {
				defer stories.Done()
				t.Run(fmt.Sprintf("%s/%s/%s", s.file, s.Name, under), func(t *testing.T) {
					own := *c
					own.T = t
					(&story{Cluster: &own, scenario: s, name: e2e.FreshName(), under: under}).tell()
				})
			}()
		}
	}
}

// readScenarios reads every file of testdata/scenarios but those with the CRDs and the starting objects.
func readScenarios(t *testing.T) (all []scenario) {
	paths, err := filepath.Glob(testfiles.InModule(t, "testdata/scenarios/*.yaml"))
	require.NoError(t, err)
	for _, path := range paths {
		file := filepath.Base(path)
		if file == "crds.yaml" || strings.HasSuffix(file, "objects.yaml") {
			continue
		}
		for document := range strings.SplitSeq(e2e.ReadScenarioFile(t, file), "\n---\n") {
			s := scenario{file: strings.TrimSuffix(file, ".yaml")}
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &s), file)
			require.NotEmpty(t, s.Steps, file)
			if s.Under == nil {
				s.Under = e2e.Strategies
			}
			all = append(all, s)
		}
	}
	require.NotEmpty(t, all)
	return all
}

type story struct {
	*e2e.Cluster
	scenario
	name  string
	under e2e.Strategy
}

func (s *story) tell() {
	var last step
	for _, st := range s.Steps {
		s.do(st)
		if st.Want == nil && st.Wait == 0 {
			last = st
		}
	}
	if (s.Settles == nil || *s.Settles) && last.Apply != nil && last.Error == nil && last.Action != reconcile.Skipped {
		s.do(step{Wait: 1.1})
		s.do(step{Apply: last.Apply, Under: last.Under, Flags: last.Flags, Action: reconcile.Unchanged})
	}
}

func (s *story) decode(raw json.RawMessage) (obj e2e.Object) {
	require.NoError(s.T, utiljson.Unmarshal(raw, &obj))
	return obj
}

func (s *story) do(st step) {
	blank, by := s.Named(s.name, s.Object, nil), cmp.Or(st.By, "someone-else")
	switch {
	case st.Apply != nil || st.Plan != nil:
		s.call(st)
	case st.Create != nil:
		s.Create(s.Named(s.name, s.Object, s.decode(st.Create)), by)
	case st.SSA != nil:
		_, err := s.Endpoint(blank).Apply(s.T.Context(), s.name, s.Named(s.name, s.Object, s.decode(st.SSA)), metav1.ApplyOptions{FieldManager: by, Force: true})
		require.NoError(s.T, err)
	case st.Patch != nil:
		kind := map[string]types.PatchType{"strategic": types.StrategicMergePatchType, "json": types.JSONPatchType}[st.Type]
		_, err := s.Endpoint(blank).Patch(s.T.Context(), s.name, cmp.Or(kind, types.MergePatchType), st.Patch,
			metav1.PatchOptions{FieldManager: by}, strings.Fields(st.Subresource)...)
		require.NoError(s.T, err)
	case st.Delete:
		s.Delete(blank)
	case st.Wait > 0:
		time.Sleep(time.Duration(st.Wait * float64(time.Second)))
	case string(st.Want) == "null":
		require.Nil(s.T, s.Get(blank))
	default:
		require.NotNil(s.T, st.Want, "the step does nothing")
		live := s.Get(blank)
		require.NotNil(s.T, live)
		e2e.RequireSubset(s.T, s.decode(st.Want), live.Object, "")
	}
}

func (s *story) call(st step) {
	under := cmp.Or(st.Under, s.under)
	opts, callOpts := s.parseFlags(st.Flags)
	a := s.Applier(under.Options(opts))
	call, raw := a.Apply, st.Apply
	if st.Plan != nil {
		call, raw = a.Plan, st.Plan
	}
	desired := under.Mark(s.Named(s.name, s.Object, s.decode(raw)))
	before, passed := s.Get(desired), desired.DeepCopy()

	result, err := call(s.T.Context(), passed, callOpts...)

	after := s.Get(desired)
	require.Equal(s.T, desired, passed, "the argument was changed")
	s.checkResult(st, result, err)
	if before != nil && after != nil {
		require.Equal(s.T, result.Action == reconcile.Recreated && st.Plan == nil, before.GetUID() != after.GetUID(), "uid")
	}
	if st.Plan != nil || err != nil || result.Action == reconcile.Unchanged || result.Action == reconcile.Skipped {
		require.Equal(s.T, before, after)
	}
	if st.Plan != nil || result.Action == reconcile.Unchanged {
		require.Empty(s.T, a.Writes())
	}
	s.checkHidden(st.Hides, result, err, after)
}

func (s *story) checkResult(st step, result reconcile.Result, err error) {
	if st.Error == nil {
		require.NoError(s.T, err)
	}
	for _, word := range st.Error {
		require.ErrorContains(s.T, err, word)
		require.ErrorContains(s.T, err, s.name)
	}
	for _, word := range st.Warns {
		require.Contains(s.T, strings.Join(result.Warnings, "\n"), word)
	}
	require.Equal(s.T, cmp.Or(st.Action, result.Action), result.Action, "%+v", result.Changes)
	require.Equal(s.T, cmp.Or(st.Strategy, result.Strategy), result.Strategy)
	for _, want := range st.Changes {
		require.True(s.T, slices.ContainsFunc(result.Changes, func(got merge.Change) bool {
			return strings.Contains(got.Path, want.Path) && got.Manager == cmp.Or(want.Manager, got.Manager)
		}), "%+v is not among %+v", want, result.Changes)
	}
}

func (s *story) checkHidden(hidden []string, result reconcile.Result, err error, live *unstructured.Unstructured) {
	shown := e2e.Exposed(s.T, result, err)
	if live != nil {
		shown += fmt.Sprint(jsonval.Get(live.Object, "metadata"))
	}
	for _, secret := range hidden {
		require.NotContains(s.T, shown, secret)
	}
}

func (s *story) parseFlags(flags []string) (opts reconcile.Options, callOpts []reconcile.Option) {
	opts.AllowOverrides = true
	for pair := range slices.Chunk(flags, 2) {
		switch flag, value := pair[0], pair[1]; {
		case flag == "--on-both" && value == "precedence":
			opts.OnBothReplace = annotations.Precedence
		case flag == "--on-conflict":
			opts.Conflicts.Default = map[string]reconcile.OnConflict{"fail": reconcile.Fail, "yield": reconcile.Yield}[value]
		case flag == "--yield-to":
			opts.Conflicts.ByManager = map[string]reconcile.OnConflict{value: reconcile.Yield}
		case flag == "--adopt":
			callOpts = append(callOpts, reconcile.WithAdopt(value))
		default:
			require.Fail(s.T, "unknown flag", flag)
		}
	}
	return opts, callOpts
}
