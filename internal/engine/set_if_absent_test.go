package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFieldThatIsSetIfAbsentKeepsItsValueAndComesBack(t *testing.T) {
	password := settingIfAbsent("stringData.password")
	tell(t, "Secret", everyStrategy, func(s *story) {
		s.write(`{stringData: {user: a}}`)
		s.write(`{stringData: {user: a, password: "1"}}`, password)
		s.unchanged(`{stringData: {user: a, password: "2"}}`, password)
		s.write(`{stringData: {user: b, password: "3"}}`, password)
		s.want(`{data: {password: MQ==}}`)

		s.patch("admin", `{data: {password: null}}`)
		s.write(`{stringData: {user: b, password: "4"}}`, password)
		s.want(`{data: {password: NA==}}`)
	})
}

func TestAPartOfAnAtomicValueIsSetIfAbsent(t *testing.T) {
	zone := settingIfAbsent("spec.template.spec.nodeSelector.zone")
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{pod: {nodeSelector: {os: linux}}}`)
		s.write(`{pod: {nodeSelector: {os: linux, zone: a}}}`, zone)
		s.write(`{pod: {nodeSelector: {os: plan9, zone: b}}}`, zone)
		s.want(`{pod: {nodeSelector: {os: plan9, zone: a}}}`)
	})
}

func TestAnEmptyStructThatTheServerShowsCountsAsAbsent(t *testing.T) {
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{}`)
		s.write(`{container: {resources: {limits: {cpu: "1"}}}}`, settingIfAbsent("spec.template.spec.containers[*].resources"))
		s.want(`{container: {resources: {limits: {cpu: "1"}}}}`)
	})
}

func TestASuccessorHasTheValuesThatWereSetIfAbsent(t *testing.T) {
	const pod = "spec.template.spec."
	paths := settingIfAbsent("metadata.labels.id", pod+"nodeSelector.zone", pod+"hostname", pod+"containers[*].env[name=TOKEN].value")
	tell(t, "Deployment", onlySSA, func(s *story) {
		s.write(`{metadata: {labels: {id: old}}, pod: {nodeSelector: {os: old, zone: old}},
			container: {env: [{name: TOKEN, value: old}, {name: MODE, value: old}]}}`)
		successor := s.plan(`{pod: {hostname: new, nodeSelector: {os: new, zone: new}},
			container: {env: [{name: MODE, value: new}, {name: TOKEN, value: new}]}}`, paths).Successor()
		require.Equal(s.t, s.manifest(`{metadata: {labels: {id: old}}, spec: {replicas: 1}, pod: {hostname: new, nodeSelector: {os: new, zone: old}},
			container: {env: [{name: MODE, value: new}, {name: TOKEN, value: old}]}}`), successor)
	})
}
