package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
)

// requireMergeAgrees holds the shortcut against the merge. Every story calls it for every plan.
func (s *story) requireMergeAgrees(in engine.Input) {
	s.t.Helper()
	if !engine.IsAsApplied(in) {
		return
	}
	merged, err := engine.PlanMerge(in)
	require.NoError(s.t, err)
	require.Equal(s.t, engine.Same, merged.Verdict, "%+v", merged.Changes)
	require.Empty(s.t, merged.Warnings)
	require.Empty(s.t, merged.EarlierVersions)
	require.Empty(s.t, merged.Yielded)
}

const (
	twoVariables = `env: [{name: A, value: a}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`
	appliedOnce  = `{metadata: {finalizers: [example.com/a]}, spec: {replicas: 2}, container: {ports: [{containerPort: 53}], ` + twoVariables + `}}`
)

func TestAnObjectThatIsAsAppliedNeedsNoMerge(t *testing.T) {
	tell(t, "Deployment", onlySSA, func(s *story) {
		s.write(appliedOnce, marked("a"))
		s.patch("other", `{metadata: {labels: {theirs: x}}, spec: {minReadySeconds: 3}}`)
		s.patch("controller", `{status: {replicas: 1}}`, "status")
		require.True(s.t, engine.IsAsApplied(s.input(appliedOnce, marked("a"))))
		require.True(s.t, engine.IsAsApplied(s.input(appliedOnce, adopting("gone"))))

		s.patch("autoscaler", `{spec: {replicas: 7}}`)
		require.True(s.t, engine.IsAsApplied(s.input(appliedOnce, ignoring("spec.replicas"))))
		s.unchanged(appliedOnce, ignoring("spec.replicas"))
	})
	tell(t, "Secret", onlySSA, func(s *story) {
		s.write(`{stringData: {password: one}}`)
		require.True(s.t, engine.IsAsApplied(s.input(`{stringData: {password: two}}`, settingIfAbsent("data.password"))))
	})
}

func TestAnyOtherObjectIsMerged(t *testing.T) {
	const container = "/spec/template/spec/containers/0"
	withContainer := func(fields string) string {
		return `{metadata: {finalizers: [example.com/a]}, spec: {replicas: 2}, container: {` + fields + `}}`
	}
	for name, tc := range map[string]struct {
		patch, manifest string
		option          option
	}{
		"a changed value":         {patch: `{spec: {replicas: 3}}`},
		"a changed item":          {patch: `[{op: replace, path: ` + container + `/env/0/value, value: b}]`},
		"a changed atomic value":  {patch: `[{op: replace, path: ` + container + `/env/1/valueFrom/fieldRef/fieldPath, value: metadata.uid}]`},
		"a removed item":          {patch: `[{op: remove, path: ` + container + `/env/0}]`},
		"a reordered list":        {patch: `[{op: move, from: ` + container + `/env/1, path: ` + container + `/env/0}]`},
		"another key of an item":  {patch: `[{op: replace, path: ` + container + `/ports/0/protocol, value: UDP}]`},
		"another member of a set": {patch: `{metadata: {finalizers: [example.com/b]}}`},
		"a dropped list":          {manifest: withContainer(twoVariables)},
		"an emptied list":         {manifest: withContainer(`ports: [], ` + twoVariables)},
		"a dropped item":          {manifest: withContainer(`ports: [{containerPort: 53}], env: [{name: A, value: a}]`)},
		"a default that we state": {manifest: withContainer(`ports: [{containerPort: 53, protocol: TCP}], ` + twoVariables)},
		"another marker":          {option: marked("b")},
		"a marker under a pin":    {option: func(in *engine.Input) { marked("b")(in); ignoring("metadata.annotations")(in) }},
		"a label under a pin":     {option: func(in *engine.Input) { in.Label = "l"; ignoring("metadata")(in) }},
		"a manager to adopt":      {patch: `{spec: {minReadySeconds: 3}}`, option: adopting("other")},
		"another strategy":        {patch: `{spec: {minReadySeconds: 3}}`, option: under(engine.Replace)},
		"another manager":         {option: by("second")},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, "Deployment", onlySSA, func(s *story) {
				s.write(appliedOnce, marked("a"))
				manifest, options := appliedOnce, []option{marked("a")}
				if tc.patch != "" {
					s.patch("other", tc.patch)
				}
				if tc.manifest != "" {
					manifest = tc.manifest
				}
				if tc.option != nil {
					options = append(options, tc.option)
				}
				require.NotEqual(s.t, engine.Same, s.plan(manifest, options...).Verdict)
			})
		})
	}
}
