package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
	"github.com/kconverge/kconverge/internal/redact"
)

func TestChangesLeaveOutTheServersDefaults(t *testing.T) {
	const web = `spec.template.spec.containers[name="web"]`
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{}`)
		added := s.write(`{container: {livenessProbe: {tcpSocket: {port: 1}}, ports: [{containerPort: 1}]}}`)
		want := []engine.Change{
			{Path: web + ".livenessProbe.tcpSocket.port", To: int64(1)},
			{Path: web + `.ports[containerPort=1,protocol="TCP"]`, To: object{"containerPort": int64(1)}},
		}
		require.Equal(s.t, want, added.Changes)
		require.Equal(s.t, want, added.review.Changes)
		require.Equal(s.t, []string{want[0].Path, want[1].Path}, s.write(`{}`).changedPaths())
	})
}

func TestASecretsValuesAreMasked(t *testing.T) {
	tell(t, "Secret", onlySSA, func(s *story) {
		s.write(`{stringData: {password: a}}`)
		before := s.live()
		s.write(`{metadata: {labels: {a: shown}, annotations: {a: hidden}}, stringData: {password: b}}`)
		changes, err := engine.Diff(s.typeOf(before), kinds.Secret, before, s.live())
		require.NoError(s.t, err)
		require.Equal(s.t, []engine.Change{
			{Path: "data.password", From: redact.Mask, To: redact.Mask, Manager: us},
			{Path: "metadata.annotations.a", To: redact.Mask},
			{Path: "metadata.labels.a", To: "shown"},
		}, changes)
	})
}

func TestWeOwnWhatWeAppliedUntilSomeoneTakesIt(t *testing.T) {
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{data: {ours: a, taken: a}}`)
		s.patch("alice", `{data: {taken: b, hers: b}}`)
		owns, err := engine.Owns(s.typeOf(s.start), s.live(), us)
		require.NoError(s.t, err)
		for path, want := range map[string]bool{"data.ours": true, "data.taken": false, "data.hers": false, "data.absent": false} {
			require.Equal(s.t, want, owns(objpath.MustParse(path)), path)
		}
	})
}
