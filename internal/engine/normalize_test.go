package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/kinds"
)

func TestAnExportLosesWhatAManifestCannotAskFor(t *testing.T) {
	job := parse(t, `{apiVersion: batch/v1, kind: Job, status: {active: 1},
		metadata: {name: a, uid: "1", resourceVersion: "2", labels: {app: a, job-name: a},
			annotations: {ours: a, kconverge/set: b, kconverge/us-0123456789ab: c, kubectl.kubernetes.io/last-applied-configuration: d}},
		spec: {parallelism: 2, selector: {matchLabels: {controller-uid: "1"}}}}`)
	require.NoError(t, engine.Normalize(wrap(job).GroupVersionKind().GroupKind(), job))
	require.Equal(t, parse(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: a, labels: {app: a}, annotations: {ours: a}}, spec: {parallelism: 2}}`), job)
}

func TestStringDataIsFoldedIntoData(t *testing.T) {
	secret := parse(t, `{data: {a: old, b: Yg==}, stringData: {a: a, b: null, c: null}}`)
	require.NoError(t, engine.Normalize(kinds.Secret, secret))
	require.Equal(t, parse(t, `{data: {a: YQ==, b: Yg==, c: null}}`), secret)

	require.ErrorContains(t, engine.Normalize(kinds.Secret, parse(t, `{stringData: {port: 80}}`)), "quote it")
	require.ErrorContains(t, engine.Normalize(kinds.Secret, parse(t, `{stringData: text}`)), "must be a map")
}
