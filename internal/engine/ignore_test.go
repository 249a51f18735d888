package engine_test

import "testing"

func TestAnIgnoredFieldStartsFromTheManifestAndThenKeepsItsValue(t *testing.T) {
	level := ignoring("data.level")
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{data: {level: info}}`, level)
		s.write(`{data: {level: warn, a: a}}`, level)
		s.want(`{data: {level: info}}`)
		s.patch("admin", `{data: {level: null}}`)
		s.write(`{data: {level: warn, a: b}}`, level)
		s.want(`{data: {level: null}}`)
	})
}

func TestIgnoredStringDataMeansData(t *testing.T) {
	for _, path := range []string{"stringData.password", "stringData", "stringData[*]"} {
		tell(t, "Secret", everyStrategy, func(s *story) {
			s.write(`{stringData: {password: first}}`, ignoring(path))
			s.unchanged(`{stringData: {password: second}}`, ignoring(path))
		})
	}
}

func TestANewItemStartsWithItsIgnoredFieldsAndADroppedOneGoesWithThem(t *testing.T) {
	weights := ignoring("spec.parts[*].weight")
	tell(t, "Widget", everyStrategy, func(s *story) {
		s.write(`{spec: {parts: [{name: a, weight: 1}, {name: b, weight: 1}]}}`, weights)
		s.write(`{spec: {parts: [{name: b, weight: 2}, {name: c, weight: 2}]}}`, weights)
		s.want(`{spec: {parts: [{name: b, weight: 1}, {name: c, weight: 2}]}}`)
		s.write(`{spec: {parts: [{name: b, weight: 3}, {name: c, weight: 3}]}}`, ignoring("spec.parts[0].weight"))
		s.want(`{spec: {parts: [{name: b, weight: 1}, {name: c, weight: 3}]}}`)
	})
}

func TestIgnoredPartsOfAnAtomicMap(t *testing.T) {
	parts := ignoring("spec.template.spec.nodeSelector.zone", "spec.template.spec.nodeSelector.rack")
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{pod: {nodeSelector: {os: linux, zone: a, rack: a}}}`, parts)
		s.patch("admin", `{spec: {template: {spec: {nodeSelector: {zone: b, rack: null}}}}}`)
		s.unchanged(`{pod: {nodeSelector: {os: linux, zone: a, rack: a}}}`, parts)
		s.write(`{pod: {nodeSelector: {os: plan9, zone: a, rack: a}}}`, parts)
		s.want(`{pod: {nodeSelector: {os: plan9, zone: b, rack: null}}}`)
		s.write(`{}`, parts)
		s.want(`{pod: {nodeSelector: {os: null, zone: b}}}`)
	})
}

func TestIgnoredPartsOfAnAtomicList(t *testing.T) {
	parts := ignoring("spec.template.spec.tolerations[*].value", "spec.template.spec.tolerations[key=injected]")
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{pod: {tolerations: [{key: a, value: "1"}]}}`, parts)
		s.patch("admin", `{spec: {template: {spec: {tolerations: [{key: a, value: "2"}, {key: injected}]}}}}`)
		s.write(`{pod: {tolerations: [{key: a, value: "1", effect: NoSchedule}]}}`, parts)
		s.want(`{pod: {tolerations: [{key: a, value: "2", effect: NoSchedule}, {key: injected}]}}`)
	})
}
