package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

const (
	theirWorkload = `{metadata: {labels: {team: a}}, container: {livenessProbe: {tcpSocket: {port: 80}}}}`
	ourAdditions  = `{metadata: {labels: {team: a, ours: "1"}, finalizers: [a.example/x]}, spec: {template: {spec: {containers: [
		{name: web, env: [{name: A, value: a}], livenessProbe: {initialDelaySeconds: 5}},
		{name: sidecar, image: s}]}}}}`
)

func (s *story) requireNoTraceOfUs() {
	s.t.Helper()
	live := s.live()
	require.NotContains(s.t, jsonval.Map(live, "metadata", "annotations"), fields.RecordKey(us))
	entries, err := fields.Entries(live)
	require.NoError(s.t, err)
	for _, e := range entries {
		require.NotEqual(s.t, us, e.Manager)
	}
}

func (s *story) addAndRelease() {
	before := s.live()
	s.write(ourAdditions, someFields)
	s.want(`{metadata: {labels: {ours: "1"}}, pod: {containers: [{image: "web:1", env: [{name: A}]}, {name: sidecar}]}}`)
	s.write(`{}`, noFields)
	require.Equal(s.t, before["spec"], s.live()["spec"])
	s.want(`{metadata: {labels: {team: a, ours: null}, finalizers: null}}`)
	s.requireNoTraceOfUs()
}

func TestReleasingFieldsLeavesTheObjectAsItWas(t *testing.T) {
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.create("owner", theirWorkload)
		s.unchanged(`{}`, noFields)
		s.addAndRelease()
	})
}

func TestReleasingFieldsLeavesAnObjectWithoutManagedFieldsAsItWas(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", theirWorkload)
		s.forgetManagers()
		s.addAndRelease()
	})
}

func TestALaterCallPrunesTheFieldsThatItOmits(t *testing.T) {
	tell(t, "ConfigMap", ssaAndMerge, func(s *story) {
		s.create("owner", `{data: {theirs: a}}`)
		s.write(`{data: {a: a, b: b}}`, someFields)
		s.write(`{data: {a: a}}`, someFields)
		s.want(`{data: {theirs: a, a: a, b: null}}`)
		s.write(`{}`, someFields)
		s.requireNoTraceOfUs()
	})
}

func TestReleasingReplicasDoesNotScale(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", `{}`)
		s.write(`{spec: {replicas: 7}}`, someFields)
		s.write(`{}`, noFields)
		s.want(`{spec: {replicas: 7}}`)
		s.requireNoTraceOfUs()
	})
}

func TestFieldsAreReleasedUnderAnotherStrategy(t *testing.T) {
	tell(t, "ConfigMap", ssaAndMerge, func(s *story) {
		s.create("owner", `{data: {theirs: a}}`)
		s.write(`{data: {theirs: a, ours: b}}`, someFields)
		s.write(`{}`, noFields, under(engine.SSA+engine.Merge-s.strategy))
		s.want(`{data: {theirs: a, ours: null}}`)
		s.requireNoTraceOfUs()
	})
}

func TestOnlyAWholeObjectIsCreated(t *testing.T) {
	tell(t, "ConfigMap", onlySSA, func(s *story) {
		_, err := engine.Compute(s.input(`{data: {a: a}}`, someFields))
		require.ErrorContains(s.t, err, "does not exist")
	})
}

func TestFieldsExcludeNothingOfTheOwner(t *testing.T) {
	for name, tc := range map[string]struct{ kind, theirs, ours string }{
		"a port without a name": {"Service", `{spec: {ports: [{name: http, port: 80}]}}`, `{spec: {ports: [{port: 90}]}}`},
		"beside a port without": {"Service", `{spec: {ports: [{port: 80}]}}`, `{spec: {ports: [{name: metrics, port: 90}]}}`},
		"a port of that name":   {"Service", `{spec: {ports: [{name: http, port: 80}]}}`, `{spec: {ports: [{name: http, port: 90}]}}`},
		"another handler":       {"Deployment", theirWorkload, inPod(`{containers: [{name: web, livenessProbe: {httpGet: {port: 80}}}]}`)},
		"another type":          {"Deployment", `{spec: {strategy: {rollingUpdate: {maxSurge: 3}}}}`, `{spec: {strategy: {type: Recreate}}}`},
		"an implied type":       {"Deployment", `{spec: {strategy: {type: Recreate}}}`, `{spec: {strategy: {rollingUpdate: {maxSurge: 3}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, tc.kind, onlySSA, func(s *story) {
				s.create("owner", tc.theirs)
				for _, strategy := range ssaAndMerge {
					plan := s.plan(tc.ours, someFields, under(strategy))
					require.NotEmpty(s.t, plan.Changes)
					require.False(s.t, plan.Removes, "%+v", plan.Changes)
				}
			})
		})
	}
}

func inPod(spec string) string { return `{spec: {template: {spec: ` + spec + `}}}` }

func TestFieldsRenumberAndDropAPortOfTheirOwn(t *testing.T) {
	tell(t, "Service", ssaAndMerge, func(s *story) {
		s.create("owner", `{spec: {type: NodePort, ports: [{name: http, port: 80}]}}`)
		s.write(`{spec: {ports: [{name: metrics, port: 90}]}}`, someFields)
		s.write(`{spec: {ports: [{name: metrics, port: 91}]}}`, someFields)
		s.want(`{spec: {ports: [{port: 80}, {port: 91}]}}`)
		s.write(`{}`, noFields)
		s.want(`{spec: {ports: [{port: 80}]}}`)
	})
}

func TestFieldsKeepTheOrderOfOthersItems(t *testing.T) {
	const a, b = `{name: a, env: [{name: X, value: x}]}`, `{name: b, env: [{name: X, value: x}]}`
	const one, two = `{name: one, image: i}`, `{name: two, image: i}`
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", `{pod: {containers: [{name: a, image: i}, {name: b, image: i}]}}`)
		s.write(inPod(`{containers: [`+b+`, `+a+`, `+one+`, `+two+`]}`), someFields)
		s.want(`{pod: {containers: [{name: a}, {name: b}, {name: one}, {name: two}]}}`)

		// Moving our item in front of a would leave b in front of both.
		s.write(inPod(`{containers: [`+one+`, `+two+`, `+a+`]}`), someFields)
		s.want(`{pod: {containers: [{name: a}, {name: b}, {name: one}, {name: two}]}}`)

		s.write(inPod(`{containers: [`+a+`, `+two+`, `+one+`]}`), someFields)
		s.want(`{pod: {containers: [{name: a}, {name: b}, {name: two}, {name: one}]}}`)
	})
}

func TestWhatNobodyOwnsOutlastsOurFields(t *testing.T) {
	const injected = `{name: injected, image: i, securityContext: {runAsUser: 7}}`
	ours := inPod(`{containers: [{name: injected, env: [{name: X, value: x}], securityContext: {runAsGroup: 8}}]}`)
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", `{}`)
		s.patch("webhook", `[{op: add, path: /spec/template/spec/containers/-, value: `+injected+`}]`)
		s.disown("webhook")
		before := s.live()["spec"]

		s.write(ours, someFields)
		s.write(`{metadata: {labels: {ours: "1"}}}`, someFields)
		require.Equal(s.t, before, s.live()["spec"])
		s.write(ours, someFields)
		s.write(`{}`, noFields)
		require.Equal(s.t, before, s.live()["spec"])
		s.requireNoTraceOfUs()
	})
}

func TestOurOwnContainerGoesWithItsDefaults(t *testing.T) {
	sidecar := func(image string) string {
		return inPod(`{containers: [{name: sidecar, image: "` + image + `", ports: [{containerPort: 80}],
			readinessProbe: {httpGet: {port: 80}}, livenessProbe: {grpc: {port: 80}},
			env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}],
			volumes: [{name: v, secret: {secretName: s}}, {name: host, hostPath: {path: /tmp}}]}`)
	}
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", `{}`)
		before := s.live()["spec"]
		s.write(sidecar("s:latest"), someFields)
		s.write(sidecar("s:1"), someFields)
		s.write(`{}`, noFields)
		require.Equal(s.t, before, s.live()["spec"])
	})
}

func TestOverwritingAnAtomicValueOfAnotherIsAConflict(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("owner", `{pod: {nodeSelector: {os: linux}}}`)
		s.patch("webhook", inPod(`{tolerations: [{key: injected, operator: Exists}]}`))
		s.disown("webhook")
		ours := func(name string) string {
			return inPod(`{nodeSelector: {zone: ` + name + `}, tolerations: [{key: ` + name + `, operator: Exists}]}`)
		}
		var conflicts []string
		for _, c := range s.plan(ours("a"), someFields).Conflicts {
			conflicts = append(conflicts, c.Path+" "+c.Manager)
		}
		require.ElementsMatch(s.t, []string{"spec.template.spec.nodeSelector owner", "spec.template.spec.tolerations unknown"}, conflicts)

		s.write(ours("a"), someFields, func(in *engine.Input) { in.ForcesByName = func(string) bool { return true } })
		require.Empty(s.t, s.plan(ours("b"), someFields).Conflicts)
	})
}
