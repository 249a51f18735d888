package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
)

func TestAReplaceKeepsWhatThePlatformWrote(t *testing.T) {
	const restarted = `{spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}}`
	for kind, c := range map[string]struct{ manifest, platforms string }{
		"Deployment": {`{}`, restarted}, "StatefulSet": {`{}`, restarted}, "DaemonSet": {`{}`, restarted},
		"ConfigMap": {`{}`, `{immutable: true}`},
		"Namespace": {`{}`, `{metadata: {annotations: {openshift.io/sa.scc.uid-range: 1000/10}}}`},
		"Service":   {`{spec: {ports: [{port: 80}]}}`, `{metadata: {annotations: {cloud.google.com/neg-status: "{}"}}}`},
		"Pod":       {`{}`, `{metadata: {labels: {topology.kubernetes.io/zone: a}, annotations: {openshift.io/scc: restricted}}}`},
		"Node": {`{}`, `{spec: {unschedulable: true}, metadata: {labels: {kubernetes.io/hostname: a, node.kubernetes.io/instance-type: a,
			topology.kubernetes.io/zone: a, topology.disk.example/zone: a}}}`},
	} {
		t.Run(kind, func(t *testing.T) {
			tell(t, kind, onlyReplace, func(s *story) {
				s.write(c.manifest)
				s.patch("platform", c.platforms)
				s.unchanged(c.manifest)
				s.patch("alice", `{metadata: {labels: {team: a}}}`)
				require.Equal(s.t, []string{"metadata.labels.team"}, s.write(c.manifest).changedPaths())
				s.want(c.platforms)
			})
		})
	}
}

func TestAReplaceKeepsTheKubeletsLabels(t *testing.T) {
	tell(t, "Node", onlyReplace, func(s *story) {
		s.create("kubelet", `{metadata: {labels: {pool: a}}}`)
		s.write(`{metadata: {labels: {ours: a}}}`)
		s.want(`{metadata: {labels: {pool: a, ours: a}}}`)
	})
}

func TestAFieldOfThePlatformsThatWeAppliedIsOursToPrune(t *testing.T) {
	tell(t, "Node", everyStrategy, func(s *story) {
		s.write(`{metadata: {labels: {node-role.kubernetes.io/worker: ""}}, spec: {unschedulable: true}}`)
		s.write(`{}`)
		s.want(`{metadata: {labels: null}, spec: {unschedulable: null}}`)
	})
}

func TestATokenSecretKeepsItsTypeAndItsToken(t *testing.T) {
	const account = `metadata: {annotations: {kubernetes.io/service-account.name: a}}`
	tell(t, "Secret", everyStrategy, func(s *story) {
		s.create("admin", `{`+account+`, type: kubernetes.io/service-account-token, data: {token: YQ==}}`)
		s.write(`{` + account + `, data: {ours: YQ==}}`)
		s.want(`{type: kubernetes.io/service-account-token, data: {token: YQ==}}`)
	})
}

func TestAnInjectedPullSecretStaysWhileOursComeAndGo(t *testing.T) {
	tell(t, "ServiceAccount", everyStrategy, func(s *story) {
		s.write(`{imagePullSecrets: [{name: a}]}`)
		s.patch("openshift", `[{op: add, path: /imagePullSecrets/-, value: {name: NAME-dockercfg-x7k2p}}]`)
		s.unchanged(`{imagePullSecrets: [{name: a}]}`, failing)
		s.write(`{imagePullSecrets: [{name: b}]}`)
		s.want(`{imagePullSecrets: [{name: b}, {name: NAME-dockercfg-x7k2p}]}`)
		s.write(`{}`)
		s.want(`{imagePullSecrets: [{name: NAME-dockercfg-x7k2p}]}`)
	})
}

func webhookWith(caBundle string) string {
	return `{webhooks: [{name: a.engine.example, sideEffects: None, admissionReviewVersions: [v1],
		clientConfig: {url: "https://127.0.0.1:1/", caBundle: "` + caBundle + `"}}]}`
}

func TestAPlaceholderDoesNotOverwriteAnInjectedCA(t *testing.T) {
	for _, placeholder := range []string{"", "Cg==", "XG4="} {
		tell(t, "ValidatingWebhookConfiguration", everyStrategy, func(s *story) {
			s.write(webhookWith(placeholder))
			s.patch("injector", `[{op: add, path: /webhooks/0/clientConfig/caBundle, value: Y2E=}]`)
			s.unchanged(webhookWith(placeholder))
		})
	}
}

func TestAPlaceholderThatWasAppliedAsAValueNeedsNoWrite(t *testing.T) {
	tell(t, "ValidatingWebhookConfiguration", onlySSA, func(s *story) {
		s.apply(us, webhookWith("Cg=="))
		s.unchanged(webhookWith("Cg=="))
	})
}

func TestDroppedReplicasStayAndPassToTheSuccessor(t *testing.T) {
	instances := func(in *engine.Input) { in.Replicas = []string{"spec", "instances"} }
	tell(t, "Widget", everyStrategy, func(s *story) {
		s.write(`{spec: {instances: 7, size: 1}}`)
		unknown := s.plan(`{spec: {size: 1}}`)
		require.True(s.t, unknown.Removes)
		require.Equal(s.t, []string{"spec.instances"}, unknown.RemovedIntegers)

		written := s.write(`{spec: {size: 2}}`, instances)
		s.want(`{spec: {instances: 7}}`)
		require.Equal(s.t, int64(7), jsonval.Get(written.Successor(), "spec", "instances"))
	})
}
