package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/fields"
	"github.com/kconverge/kconverge/internal/jsonval"
)

func TestReleaseRemovesOnlyTheItemsThatWeDropped(t *testing.T) {
	ifPruned := func(_ any, pruned, _ bool) bool { return pruned }
	tell(t, "ConfigMap", everyStrategy, func(s *story) {
		s.write(`{metadata: {finalizers: [a.example/ours]}, data: {a: a}}`)
		s.patch("alice", `[{op: add, path: /metadata/finalizers/-, value: a.example/hers}]`)
		for _, want := range []engine.Verdict{engine.Different, engine.Same} {
			in := s.input(`{data: {a: changed}}`)
			plan, err := engine.Release(in, "finalizers", ifPruned)
			require.NoError(s.t, err)
			require.Equal(s.t, want, plan.Verdict)
			_, err = s.send(in, plan.Request, nil)
			require.NoError(s.t, err)
			s.want(`{metadata: {finalizers: [a.example/hers]}, data: {a: a}}`)
		}
	})
}

func TestAnEditOfMetadataIsGuardedByTheResourceVersion(t *testing.T) {
	label := func(metadata object) { metadata["labels"] = object{"a": "a"} }
	tell(t, "ConfigMap", onlyMerge, func(s *story) {
		s.create("alice", `{data: {a: a}}`)
		in := s.input(`{}`)
		request, target := engine.EditMetadata(in, label)
		require.Equal(s.t, jsonval.With(in.Live, "a", "metadata", "labels", "a"), target)
		_, err := s.send(in, request, nil)
		require.NoError(s.t, err)
		_, err = s.send(in, request, nil)
		require.ErrorContains(s.t, err, "has been modified")

		_, target = engine.EditMetadata(s.input(`{}`), label)
		require.Nil(s.t, target)
	})
}

func TestEveryWriteRepairsEntriesOfAVersionThatIsGone(t *testing.T) {
	tell(t, "Widget", everyStrategy, func(s *story) {
		s.create("alice", `{spec: {size: 1}}`)
		in := s.input(`{spec: {size: 2}}`)
		fields.Raw(in.Live)[0].(object)["apiVersion"] = "engine.example/v0"
		in.GoneVersions = []string{"engine.example/v0"}
		edit, _ := engine.EditMetadata(in, func(metadata object) { metadata["labels"] = object{"a": "a"} })
		for _, request := range []engine.Request{s.compute(in).Request, edit} {
			require.NotEqual(s.t, engine.Apply, request.Method)
			require.Equal(s.t, "engine.example/v1", jsonval.String(fields.Raw(request.Body)[0].(object), "apiVersion"))
		}
	})
}
