package engine_test

import "testing"

func TestTheManifestsFieldDisplacesThoseThatItExcludes(t *testing.T) {
	for name, c := range map[string]struct{ theirs, ours, want string }{
		"probe handler": {
			`{container: {livenessProbe: {httpGet: {port: 1}}}}`, `{container: {livenessProbe: {tcpSocket: {port: 1}}}}`,
			`{container: {livenessProbe: {httpGet: null, tcpSocket: {port: 1}}}}`,
		},
		"volume source": {
			`{pod: {volumes: [{name: v, emptyDir: {}}]}}`, `{pod: {volumes: [{name: v, secret: {secretName: s}}]}}`,
			`{pod: {volumes: [{emptyDir: null, secret: {secretName: s}}]}}`,
		},
		"strategy type": {`{}`, `{spec: {strategy: {type: Recreate}}}`, `{spec: {strategy: {rollingUpdate: null}}}`},
		"implied strategy type": {
			`{spec: {strategy: {type: Recreate}}}`, `{spec: {strategy: {rollingUpdate: {maxSurge: 1}}}}`, `{spec: {strategy: {type: RollingUpdate}}}`,
		},
		"alias": {`{pod: {serviceAccountName: a}}`, `{pod: {serviceAccount: b}}`, `{pod: {serviceAccountName: b}}`},
		"port name": {
			`{container: {ports: [{name: web, containerPort: 1}]}}`, `{container: {ports: [{name: web, containerPort: 2}]}}`,
			`{container: {ports: [{containerPort: 2}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			tell(t, "Deployment", everyStrategy, func(s *story) {
				s.create("alice", c.theirs)
				s.write(c.ours)
				s.want(c.want)
			})
		})
	}
}

func TestYieldingAFieldWithholdsTheOneThatExcludesIt(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.create("alice", `{container: {livenessProbe: {httpGet: {port: 1}}}}`)
		s.write(`{container: {livenessProbe: {tcpSocket: {port: 1}}}}`, yieldingTo("alice"))
		s.want(`{container: {livenessProbe: {httpGet: {port: 1}, tcpSocket: null}}}`)
	})
}

func TestAProbeGoesWithItsLastHandler(t *testing.T) {
	tell(t, "Deployment", ssaAndMerge, func(s *story) {
		s.write(`{container: {livenessProbe: {tcpSocket: {port: 1}}}}`)
		s.patch("alice", `[{op: replace, path: /spec/template/spec/containers/0/livenessProbe/periodSeconds, value: 3}]`)
		s.write(`{}`)
		s.want(`{container: {livenessProbe: null}}`)
	})
}

func TestADroppedServiceAccountTakesItsAliasAlong(t *testing.T) {
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{pod: {serviceAccountName: a}}`)
		s.write(`{}`)
		s.want(`{pod: {serviceAccountName: null, serviceAccount: null}}`)
	})
}
