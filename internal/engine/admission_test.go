package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/objpath"
)

// edited returns a copy of an object with the values at the paths, as admission might leave it.
func (s *story) edited(obj object, values map[string]any) object {
	out := jsonval.Copy(obj)
	for path, value := range values {
		require.NoError(s.t, objpath.MustParse(path).Set(out, value))
	}
	return out
}

func TestARewrittenValueAndAFreshStampAreNoChange(t *testing.T) {
	const image, stamp = "spec.template.spec.containers[0].image", "metadata.annotations.stamp"
	tell(t, "Deployment", everyStrategy, func(s *story) {
		s.write(`{}`)
		in := s.input(`{}`)
		in.Live = s.edited(in.Live, object{image: "mirror/web:1", stamp: "1"})
		plan := s.compute(in)
		require.True(s.t, plan.OnlyOwnValuesDiffer)

		review := plan.Review(s.edited(in.Live, object{stamp: "2"}))
		require.False(s.t, review.Alters)
		require.Regexp(s.t, "^`[^`]*image`: the server accepts the write", review.Warnings[0])
		require.True(s.t, plan.Review(s.edited(in.Live, object{stamp: "2", image: "other/web:1"})).Alters)
		require.True(s.t, plan.Review(s.edited(in.Live, object{"spec.minReadySeconds": 3})).Alters)
	})
}

func TestAFieldThatAdmissionTurnsIntoAnAnnotationIsAChange(t *testing.T) {
	tell(t, "ConfigMap", ssaAndMerge, func(s *story) {
		s.write(`{data: {password: a}}`)
		in := s.input(`{data: {password: b}}`)
		in.Live = s.edited(jsonval.Without(in.Live, "data"), object{"metadata.annotations.hash": "of a"})
		require.True(s.t, s.compute(in).Review(s.edited(in.Live, object{"metadata.annotations.hash": "of b"})).Alters)
	})
}

func TestAValueThatANewObjectWouldGetAgainIsLeftAlone(t *testing.T) {
	const image = "spec.template.spec.containers[0].image"
	tell(t, "Job", ssaAndMerge, func(s *story) {
		s.write(`{}`)
		in := s.input(`{}`)
		in.Live = s.edited(in.Live, object{image: "mirror/task:1"})
		plan := s.compute(in)
		require.Nil(s.t, plan.AlreadyAdmitted(s.edited(in.Live, object{image: "task:1"})))
		in.Admitted = plan.AlreadyAdmitted(in.Live)
		require.Equal(s.t, engine.Same, s.compute(in).Verdict)
	})
}
