package engine_test

import "testing"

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
